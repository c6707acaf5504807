// On a GPU each item takes four neighbours, which share their loads, and moves their bytes as whole words.
// form: {"plan":{"layout":{"Regrouped":[32,1,1]},"lanes":1,"lane_axis":0,"together":[4,1,1],"unrolling":160,"edges":"OneByOne","packing":"ByItem"},"sample":{"groups":[16,1,1],"group":[8,1,1],"local_bytes":1,"ints":[]},"knowledge":"Sizes"}
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global const uchar *restrict _in,
 __global uchar *restrict _out,
 __local int16* __shared)
{
 int _block = get_group_id(0);
 int _thread = get_local_id(0);
 int _0 = _block * 8;
 int _x = _0 + _thread;
 int _1 = _x + 1;
 uchar _2 = _in[_x];
 uchar _3 = _in[_1];
 uchar _4 = max(_2, _3);
 _out[_x] = _4;
}
// ======== after
__attribute__((reqd_work_group_size(32, 1, 1)))
__kernel void halide_ze_kernel(
 __global const uchar *restrict m1,
 __global uchar *restrict m2,
 __local int16 *restrict m3,
 const int v4,
 const int v5,
 const int v6)
{
 typedef uchar8 __attribute__((aligned(4))) uchar8_a4;
 int v7 = get_local_id(0);
 int v8 = v7 * 4;
 uchar8 v9 = *(__global uchar8_a4 *)((__global uchar *)m1 + v8);
 uchar v10 = (uchar)(v9.s0);
 uchar v11 = (uchar)(v9.s1);
 uchar v12 = max(v10, v11);
 uchar v13 = (uchar)(v9.s2);
 uchar v14 = max(v11, v13);
 uchar v15 = (uchar)(v9.s3);
 uchar v16 = max(v13, v15);
 uchar v17 = (uchar)(v9.s4);
 uchar v18 = max(v15, v17);
 uchar4 v19 = (uchar4)(v12, v14, v16, v18);
 *(__global uchar4 *)((__global uchar *)m2 + v8) = v19;
}
