// Halide 14 defines `round_f32` as `round`, which takes ties away from zero.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global float *restrict _f,
 const float _a)
{
 float _1 = round_f32(_a);
 _f[0] = _1;
}
// ======== after
// repaired: rounding of ties (1x)
__kernel void _k(
 __global float *restrict m1,
 const float v2)
{
 float v3 = rint(v2);
 *((__global float *)m1 + 0) = v3;
}
