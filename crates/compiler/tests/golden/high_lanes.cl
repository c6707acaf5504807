// Halide numbers lanes in decimal, and OpenCL would read `.s10` as lanes 1 and 0.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f)
{
 int16 _1 = ((__global int16 *)_f)[0];
 int4 _2 = (int4)(_1.s9, _1.s10, _1.s15, _1.sB);
 ((__global int4 *)_f)[0] = _2;
}
// ======== after
// repaired: lanes 10 to 15 (2x)
__kernel void _k(
 __global int *restrict m1)
{
 int v2 = 0 * 16;
 int16 v3 = *(__global int16 *)((__global int *)m1 + v2);
 int4 v4 = (int4)(v3.s9AFB);
 int v5 = 0 * 4;
 *(__global int4 *)((__global int *)m1 + v5) = v4;
}
