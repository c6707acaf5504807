// A device may compute a vector's `exp` otherwise than a scalar's, so it stays a scalar's. `sqrt` is exact.
// form: {"plan":{"layout":{"Tile":[8,1,1]},"lanes":2,"lane_axis":0,"together":[1,1,1],"unrolling":160,"edges":"OneByOne","packing":"ByItem"},"sample":{"groups":[100,1,1],"group":[8,1,1],"local_bytes":1,"ints":[]},"knowledge":"Sizes"}
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global const float *restrict _in,
 __global float *restrict _out,
 __local int16* __shared)
{
 int _block = get_group_id(0);
 int _thread = get_local_id(0);
 int _0 = _block * 8;
 int _x = _0 + _thread;
 float _1 = _in[_x];
 float _2 = exp(_1);
 float _3 = sqrt(_2);
 _out[_x] = _3;
}
// ======== after
__attribute__((reqd_work_group_size(1, 1, 1)))
__attribute__((vec_type_hint(float16)))
__kernel void halide_ze_kernel(
 __global const float *restrict m1,
 __global float *restrict m2,
 __local int16 *restrict m3,
 const int v4,
 const int v5,
 const int v6)
{
 typedef float2 __attribute__((aligned(4))) float2_a4;
 int v7 = get_group_id(0);
 for (int v8 = 0; v8 < 4; v8++) {
  int v9 = v7 * 8;
  int v10 = v8 * 2;
  int v11 = v9 + v10;
  float2 v12 = *(__global float2_a4 *)((__global float *)m1 + v11);
  float v13 = (float)(v12.s0);
  float v14 = exp(v13);
  float v15 = (float)(v12.s1);
  float v16 = exp(v15);
  float2 v17 = (float2)(v14, v16);
  float2 v18 = sqrt(v17);
  *(__global float2_a4 *)((__global float *)m2 + v11) = v18;
 }
}
