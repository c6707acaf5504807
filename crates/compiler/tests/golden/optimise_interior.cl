// The clamp is assumed away in the interior, where four items become the lanes of one vector. One test
// chooses that version; the items at the right edge run one by one.
// form: {"plan":{"layout":{"Tile":[64,1,1]},"lanes":4,"lane_axis":0,"together":[1,1,1],"unrolling":160,"edges":"OneByOne","packing":"ByItem"},"sample":{"groups":[100,1,1],"group":[8,1,1],"local_bytes":1,"ints":[799]},"knowledge":"Group"}
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global const float *restrict _in,
 __global float *restrict _out,
 const int _last,
 __local int16* __shared)
{
 int _block = get_group_id(0);
 int _thread = get_local_id(0);
 int _0 = _block * 8;
 int _x = _0 + _thread;
 int _1 = _x + 1;
 int _2 = min(_1, _last);
 float _3 = _in[_2];
 float _4 = _in[_x];
 float _5 = _3 - _4;
 _out[_x] = _5;
}
// ======== after
__attribute__((reqd_work_group_size(1, 1, 1)))
__attribute__((vec_type_hint(float16)))
__kernel void halide_ze_kernel(
 __global const float *restrict m1,
 __global float *restrict m2,
 const int v3,
 __local int16 *restrict m4,
 const int v5,
 const int v6,
 const int v7)
{
 typedef float4 __attribute__((aligned(4))) float4_a4;
 int v8 = get_group_id(0);
 int v9 = get_group_id(1);
 int v10 = get_group_id(2);
 int v11 = v8 * 8;
 int v12 = v5 - v11;
 int v13 = min(v12, 8);
 int v14 = v6 - v9;
 int v15 = min(v14, 1);
 int v16 = v7 - v10;
 int v17 = min(v16, 1);
 for (int v18 = 0; v18 < v17; v18++) {
  for (int v19 = 0; v19 < v15; v19++) {
   int v20 = v13 * 2;
   for (int v21 = 0; v21 < v20; v21++) {
    int v22 = v8 * 64;
    int v23 = v21 * 4;
    int v24 = v22 + v23;
    int v25 = v3 - v22;
    int v26 = v25 - v23;
    bool v27 = 4 <= v26;
    if (v27) {
     float4 v28 = *(__global float4_a4 *)((__global float *)m1 + v24 + 1);
     float4 v29 = *(__global float4_a4 *)((__global float *)m1 + v24);
     float4 v30 = v28 - v29;
     *(__global float4_a4 *)((__global float *)m2 + v24) = v30;
    } else {
     for (int v31 = 0; v31 < 4; v31++) {
      int v32 = v24 + v31;
      int v33 = v32 + 1;
      int v34 = min(v33, v3);
      float v35 = *((__global float *)m1 + v34);
      float v36 = *((__global float *)m1 + v32);
      float v37 = v35 - v36;
      *((__global float *)m2 + v32) = v37;
     }
    }
   }
  }
 }
}
