// `_Sat` is a keyword, `_LP64` a macro, and `3x1_box` no name at all. Other repairs apply beside this one.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict 3x1_box,
 const int _LP64,
 const int 3e)
{
 int _Sat[3];
 _Sat[_LP64] = 3e;
 int3 _1 = ((__private int3 *)_Sat)[0];
 vstore3(_1,0, (__global int*)3x1_box + 0);
}
// ======== after
// repaired: three-lane access (1x)
// repaired: reserved name (4x)
__kernel void _k(
 __global int *restrict m1,
 const int v2,
 const int v3)
{
 int m4[3];
 *((__private int *)m4 + v2) = v3;
 int v5 = 0 * 3;
 int3 v6 = vload3(0, ((__private int *)m4 + v5));
 vstore3(v6, 0, ((__global int *)m1 + 0));
}
