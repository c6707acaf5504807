// One `Func` is computed both in a register and on the heap, under one name.
// Only the heap's slices lie at indices that move with the work-item.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f,
 __global int *restrict _g_0,
 const int _size)
{
 int _block = get_group_id(0);
 int _g_0[1];
 _g_0[0] = 5;
 int _1 = _block * _size;
 _g_0[_1] = 6;
 int _2 = _g_0[0];
 int _3 = _g_0[_1];
 _f[_2] = _3;
}
// ======== after
// repaired: hidden name (2x)
__kernel void _k(
 __global int *restrict m1,
 __global int *restrict m2,
 const int v3)
{
 int v4 = get_group_id(0);
 int m5[1];
 *((__private int *)m5 + 0) = 5;
 int v6 = v4 * v3;
 *((__global int *)m2 + v6) = 6;
 int v7 = *((__private int *)m5 + 0);
 int v8 = *((__global int *)m2 + v6);
 *((__global int *)m1 + v7) = v8;
}
