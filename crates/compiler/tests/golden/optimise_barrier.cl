// One item runs the whole group. Each stretch between barriers is a loop that ends where its guard would
// fail, with a narrower vector for what is left over.
// form: {"plan":{"layout":{"Groups":1},"lanes":8,"lane_axis":0,"together":[1,1,1],"unrolling":160,"edges":"OneByOne","packing":"ByItem"},"sample":{"groups":[100,1,1],"group":[18,1,1],"local_bytes":1,"ints":[]},"knowledge":"Sizes"}
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global const float *restrict _in,
 __global float *restrict _out,
 __local int16* __shared)
{
 int _block = get_group_id(0);
 int _thread = get_local_id(0);
 int _0 = _block * 16;
 int _x = _0 + _thread;
 float _1 = _in[_x];
 ((__local float *)__shared)[_thread] = _1;
 barrier(0 | CLK_LOCAL_MEM_FENCE);
 bool _2 = _thread < 16;
 if (_2)
 {
  int _3 = _thread + 2;
  float _4 = ((__local float *)__shared)[_3];
  _out[_x] = _4;
 }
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
 typedef float8 __attribute__((aligned(4))) float8_a4;
 int v7 = get_group_id(0);
 for (int v8 = 0; v8 < 2; v8++) {
  int v9 = v7 * 16;
  int v10 = v8 * 8;
  int v11 = v9 + v10;
  halide_ze_prefetch(((__global float *)m1 + v11 + 80));
  float8 v12 = *(__global float8_a4 *)((__global float *)m1 + v11);
  *(__local float8_a4 *)((__local float *)m3 + v10) = v12;
 }
 int v13 = v7 * 16;
 float2 v14 = *(__global float2_a4 *)((__global float *)m1 + v13 + 16);
 *(__local float2_a4 *)((__local float *)m3 + 0 + 16) = v14;
 for (int v15 = 0; v15 < 2; v15++) {
  int v16 = v15 * 8;
  int v17 = v13 + v16;
  float8 v18 = *(__local float8_a4 *)((__local float *)m3 + v16 + 2);
  halide_ze_prefetch(((__global float *)m2 + v17 + 80));
  *(__global float8_a4 *)((__global float *)m2 + v17) = v18;
 }
}
