// On a CPU each item counts in a private table, and adds that to the buffer once.
// form: {"plan":{"layout":{"Tile":[800,1,1]},"lanes":1,"lane_axis":0,"together":[1,1,1],"unrolling":160,"edges":"OneByOne","packing":"ByItem"},"sample":{"groups":[100,1,1],"group":[8,1,1],"local_bytes":1,"ints":[]},"knowledge":"Sizes"}
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global const uchar *restrict _in,
 __global int *restrict _out,
 __local int16* __shared)
{
 int _block = get_group_id(0);
 int _thread = get_local_id(0);
 int _0 = _block * 8;
 int _x = _0 + _thread;
 uchar _1 = _in[_x];
 int _2 = (int)(_1);
 atomic_add(&_out[_2],1);
}
// ======== after
__attribute__((reqd_work_group_size(1, 1, 1)))
__attribute__((vec_type_hint(float16)))
__kernel void halide_ze_kernel(
 __global const uchar *restrict m1,
 __global int *restrict m2,
 __local int16 *restrict m3,
 const int v4,
 const int v5,
 const int v6)
{
 int m7[256];
 for (int v8 = 0; v8 < 256; v8++) {
  *((__private int *)m7 + v8) = 0;
 }
 for (int v9 = 0; v9 < 800; v9++) {
  uchar v10 = *((__global uchar *)m1 + v9);
  int v11 = (int)v10;
  int v12 = v11 - 0;
  int v13 = *((__private int *)m7 + v12);
  int v14 = v13 + 1;
  *((__private int *)m7 + v12) = v14;
 }
 for (int v15 = 0; v15 < 256; v15++) {
  int v16 = *((__private int *)m7 + v15);
  bool v17 = v16 != 0;
  if (v17) {
   int v18 = v15 + 0;
   atomic_add((volatile __global int *)((__global int *)m2 + v18), v16);
  }
 }
}
