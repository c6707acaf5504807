// A branch on pixels differs between lanes. Its lanes read element 0 where it is not taken, and store only
// where it is.
// form: {"plan":{"layout":{"Tile":[8,1,1]},"lanes":2,"lane_axis":0,"together":[1,1,1],"unrolling":160,"edges":"OneByOne","packing":"ByItem"},"sample":{"groups":[100,1,1],"group":[8,1,1],"local_bytes":1,"ints":[]},"knowledge":"Sizes"}
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global const int *restrict _in,
 __global int *restrict _out,
 __local int16* __shared)
{
 int _block = get_group_id(0);
 int _thread = get_local_id(0);
 int _0 = _block * 8;
 int _x = _0 + _thread;
 int _1 = _in[_x];
 bool _2 = 0 < _1;
 if (_2)
 {
  int _3 = _in[_1];
  int _4 = _3 / _1;
  _out[_x] = _4;
 }
}
// ======== after
__attribute__((reqd_work_group_size(1, 1, 1)))
__attribute__((vec_type_hint(float16)))
__kernel void halide_ze_kernel(
 __global const int *restrict m1,
 __global int *restrict m2,
 __local int16 *restrict m3,
 const int v4,
 const int v5,
 const int v6)
{
 typedef int2 __attribute__((aligned(4))) int2_a4;
 int v7 = get_group_id(0);
 for (int v8 = 0; v8 < 4; v8++) {
  int v9 = v7 * 8;
  int v10 = v8 * 2;
  int v11 = v9 + v10;
  int2 v12 = *(__global int2_a4 *)((__global int *)m1 + v11);
  int2 v13 = (int2)(0);
  int2 v14 = v13 < v12;
  bool v15 = any(v14);
  if (v15) {
   int2 v16 = v14 ? v12 : v13;
   int v17 = (int)(v16.s0);
   int v18 = *((__global int *)m1 + v17);
   int v19 = (int)(v18);
   int v20 = (int)(v16.s1);
   int v21 = *((__global int *)m1 + v20);
   int v22 = (int)(v21);
   int2 v23 = (int2)(v19, v22);
   int2 v24 = (int2)(1);
   int2 v25 = v14 ? v12 : v24;
   int2 v26 = v23 / v25;
   bool v27 = (bool)(v14.s0);
   if (v27) {
    int v28 = (int)(v26.s0);
    *((__global int *)m2 + v11) = v28;
   }
   bool v29 = (bool)(v14.s1);
   if (v29) {
    int v30 = (int)(v26.s1);
    *((__global int *)m2 + v11 + 1) = v30;
   }
  }
 }
}
