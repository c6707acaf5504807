// Each item touches two elements of an array that has the size of the block, and so gets an array of two.
// form: {"plan":{"layout":"Coarsened","lanes":1,"lane_axis":0,"together":[1,1,1],"unrolling":160,"edges":"OneByOne","packing":"ByItem"},"sample":{"groups":[1,1,1],"group":[64,1,1],"local_bytes":1,"ints":[]},"knowledge":"Sizes"}
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global const float *restrict _in,
 __global float *restrict _out,
 __local int16* __shared)
{
 int _thread = get_local_id(0);
 float _sums[128];
 int _1 = _thread + 64;
 float _2 = _in[_thread];
 _sums[_thread] = _2;
 float _3 = _in[_1];
 _sums[_1] = _3;
 int _4 = _thread & 1;
 if (_4)
 {
  float _5 = _sums[_1];
  _sums[_thread] = _5;
 }
 float _6 = _sums[_thread];
 _out[_thread] = _6;
}
// ======== after
__attribute__((reqd_work_group_size(64, 1, 1)))
__kernel void halide_ze_kernel(
 __global const float *restrict m1,
 __global float *restrict m2,
 __local int16 *restrict m3,
 const int v4,
 const int v5,
 const int v6)
{
 int v7 = get_local_id(0);
 int v8 = v7 & 1;
 bool v9 = v8 != 0;
 float m10[2];
 float v11 = *((__global float *)m1 + v7);
 float v12 = (float)(v11);
 *((__private float *)m10 + 0) = v12;
 float v13 = *((__global float *)m1 + v7 + 64);
 float v14 = (float)(v13);
 *((__private float *)m10 + 0 + 1) = v14;
 if (v9) {
  *((__private float *)m10 + 0) = v14;
 }
 float v15 = *((__private float *)m10 + 0);
 *((__global float *)m2 + v7) = v15;
}
