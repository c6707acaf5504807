// Halide's name for a gather hides a `Param` named `V0`. One is a vector and the other is not.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f,
 const int _V0)
{
 int2 _V0;
 _V0.s0 = ((__global int*)_f)[7];
 _V0.s1 = ((__global int*)_f)[3];
 int2 _1 = _V0;
 int2 _2 = _V0 + _1;
 vstore2(_2,0, (__global int*)_f + 0);
}
// ======== after
// repaired: hidden name (1x)
__kernel void _k(
 __global int *restrict m1,
 const int v2)
{
 typedef int2 __attribute__((aligned(4))) int2_a4;
 int v3 = *((__global int *)m1 + 7);
 int v4 = *((__global int *)m1 + 3);
 int2 v5 = (int2)(v3, v4);
 int2 v6 = (int2)(v2);
 int2 v7 = v5 + v6;
 *(__global int2_a4 *)((__global int *)m1 + 0) = v7;
}
