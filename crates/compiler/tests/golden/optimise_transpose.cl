// Every eighth element is taken in stages of even and odd lanes, which the neighbours share.
// form: {"plan":{"layout":{"Tile":[8,1,1]},"lanes":8,"lane_axis":0,"together":[1,1,1],"unrolling":160,"edges":"OneByOne","packing":"ByItem"},"sample":{"groups":[1,1,1],"group":[8,1,1],"local_bytes":1,"ints":[]},"knowledge":"Sizes"}
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global const uchar *restrict _in,
 __global uchar *restrict _out,
 __local int16* __shared)
{
 int _thread = get_local_id(0);
 int _1 = _thread * 8;
 uchar _2 = _in[_1];
 int _3 = _1 + 2;
 uchar _4 = _in[_3];
 uchar _5 = _2 ^ _4;
 _out[_thread] = _5;
}
// ======== after
__attribute__((reqd_work_group_size(1, 1, 1)))
__attribute__((vec_type_hint(float16)))
__kernel void halide_ze_kernel(
 __global const uchar *restrict m1,
 __global uchar *restrict m2,
 __local int16 *restrict m3,
 const int v4,
 const int v5,
 const int v6)
{
 typedef uchar8 __attribute__((aligned(1))) uchar8_a1;
 typedef uchar16 __attribute__((aligned(1))) uchar16_a1;
 halide_ze_prefetch(((__global uchar *)m1 + 0 + 320));
 uchar16 v7 = *(__global uchar16 *)((__global uchar *)m1 + 0);
 uchar16 v8 = *(__global uchar16 *)((__global uchar *)m1 + 0 + 16);
 halide_ze_prefetch(((__global uchar *)m1 + 0 + 352));
 uchar16 v9 = *(__global uchar16 *)((__global uchar *)m1 + 0 + 32);
 uchar16 v10 = *(__global uchar16_a1 *)((__global uchar *)m1 + 0 + 43);
 uchar8 v11 = (uchar8)(v7.s08, v8.s08, v9.s08, v10.s5D);
 uchar8 v12 = (uchar8)(v7.s2A, v8.s2A, v9.s2A, v10.s7F);
 uchar8 v13 = v11 ^ v12;
 halide_ze_prefetch(((__global uchar *)m2 + 0 + 320));
 *(__global uchar8_a1 *)((__global uchar *)m2 + 0) = v13;
}
