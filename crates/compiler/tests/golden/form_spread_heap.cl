// Each group's slice of the heap moves on by one gap for each group before it.
// form: spread0
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global short *restrict _g_0,
 __local int16* __shared)
{
 int _block = get_group_id(0);
 int _1 = _block * 16;
 _g_0[_1] = 7;
}
// ======== after
__kernel void halide_ze_kernel(
 __global short *restrict m1,
 __local int16 *restrict m2,
 const int v3,
 const int v4,
 const int v5)
{
 int v6 = get_group_id(2);
 int v7 = get_group_id(1);
 int v8 = v6 * v3;
 int v9 = v8 + v7;
 int v10 = get_group_id(0);
 int v11 = v9 * v4;
 int v12 = v11 + v10;
 int v13 = v12 * v5;
 int v14 = get_group_id(0);
 int v15 = v14 * 16;
 int v16 = v13 >> 1;
 int v17 = v15 + v16;
 *((__global short *)m1 + v17) = (short)7;
}
