// Each item has two pixels, so a vector of items has every second one. One wide load and one wide store
// serve both, with shuffles.
// form: {"plan":{"layout":{"Tile":[8,1,1]},"lanes":2,"lane_axis":0,"together":[1,1,1],"unrolling":160,"edges":"OneByOne","packing":"ByItem"},"sample":{"groups":[100,1,1],"group":[8,1,1],"local_bytes":1,"ints":[]},"knowledge":"Sizes"}
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global const short *restrict _in,
 __global short *restrict _out,
 __local int16* __shared)
{
 int _block = get_group_id(0);
 int _thread = get_local_id(0);
 int _0 = _block * 8;
 int _x = _0 + _thread;
 int _1 = _x * 2;
 int _2 = _1 + 1;
 short _3 = _in[_1];
 short _4 = _3 * _3;
 _out[_1] = _4;
 short _5 = _in[_2];
 short _6 = _5 * _5;
 _out[_2] = _6;
}
// ======== after
__attribute__((reqd_work_group_size(1, 1, 1)))
__attribute__((vec_type_hint(float16)))
__kernel void halide_ze_kernel(
 __global const short *restrict m1,
 __global short *restrict m2,
 __local int16 *restrict m3,
 const int v4,
 const int v5,
 const int v6)
{
 int v7 = get_group_id(0);
 for (int v8 = 0; v8 < 4; v8++) {
  int v9 = v7 * 16;
  int v10 = v8 * 4;
  int v11 = v9 + v10;
  short4 v12 = *(__global short4 *)((__global short *)m1 + v11);
  short2 v13 = (short2)(v12.s02);
  short2 v14 = v13 * v13;
  short2 v15 = (short2)(v12.s13);
  short2 v16 = v15 * v15;
  short4 v17 = (short4)(v14.s0, v16.s0, v14.s1, v16.s1);
  *(__global short4 *)((__global short *)m2 + v11) = v17;
 }
}
