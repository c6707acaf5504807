// In Halide an unsigned quotient or remainder by zero is 0.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global uint *restrict _f,
 const uint _a,
 const uint _b)
{
 uint _1 = _a / _b;
 uint _2 = _a % _b;
 _f[_1] = _2;
}
// ======== after
// repaired: unsigned division by zero (2x)
__kernel void _k(
 __global uint *restrict m1,
 const uint v2,
 const uint v3)
{
 uint v4 = max(v3, (uint)1);
 uint v5 = v2 / v4;
 uint v6 = min(v3, (uint)1);
 uint v7 = v5 * v6;
 uint v8 = max(v3, (uint)1);
 uint v9 = v2 % v8;
 *((__global uint *)m1 + v7) = v9;
}
