// These helpers exist only in Halide's C++ back end.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f,
 const int _x)
{
 int16 _1 = int16_ops::broadcast(0);
 int16 _2 = int16_ops::replace(_1, 12, _x);
 ((__global int16 *)_f)[0] = _2;
}
// ======== after
// repaired: vector built by lanes (2x)
__kernel void _k(
 __global int *restrict m1,
 const int v2)
{
 int16 v3 = (int16)(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, v2, 0, 0, 0);
 int v4 = 0 * 16;
 *(__global int16 *)((__global int *)m1 + v4) = v3;
}
