// Halide reuses a temporary whose right side has the same text, so it takes lanes that are not there.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f)
{
 int _1 = 0;
 _f[0] = _1.s2;
 int4 _2 = 7;
 _f[1] = _2.s12;
}
// ======== after
// repaired: lanes 10 to 15 (1x)
// repaired: lane of a reused constant (2x)
__kernel void _k(
 __global int *restrict m1)
{
 *((__global int *)m1 + 0) = 0;
 *((__global int *)m1 + 1) = 7;
}
