// Moving the constant out of this shift would make a sum that overflows for the least pixels.
// form: {"plan":{"layout":"Coarsened","lanes":1,"lane_axis":0,"together":[1,1,1],"unrolling":160,"edges":"OneByOne","packing":"ByItem"},"sample":{"groups":[1,1,1],"group":[8,1,1],"local_bytes":1,"ints":[]},"knowledge":"Sizes"}
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f,
 __local int16* __shared)
{
 int _thread = get_local_id(0);
 int _1 = _f[_thread];
 int _2 = ~_1;
 int _3 = _2 >> 24;
 _f[_thread] = _3;
}
// ======== after
__attribute__((reqd_work_group_size(8, 1, 1)))
__kernel void halide_ze_kernel(
 __global int *restrict m1,
 __local int16 *restrict m2,
 const int v3,
 const int v4,
 const int v5)
{
 int v6 = get_local_id(0);
 int v7 = *((__global int *)m1 + v6);
 int v8 = (int)(v7);
 int v9 = v8 * (-1);
 int v10 = v9 + (-1);
 int v11 = v10 >> 24;
 *((__global int *)m1 + v6) = v11;
}
