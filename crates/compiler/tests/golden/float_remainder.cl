// `fmod` has the dividend's sign, and Halide's `%` the divisor's.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global float *restrict _f,
 const float _a,
 const float _b)
{
 float _1 = fmod(_a, _b);
 _f[0] = _1;
}
// ======== after
// repaired: float remainder (1x)
__kernel void _k(
 __global float *restrict m1,
 const float v2,
 const float v3)
{
 float v4 = fmod(v2, v3);
 float v5 = sign(v3);
 float v6 = v4 * v5;
 bool v7 = v6 < as_float(0x0u);
 float v8 = v7 ? v3 : as_float(0x0u);
 float v9 = v4 + v8;
 *((__global float *)m1 + 0) = v9;
}
