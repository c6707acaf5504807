// A crop may start anywhere, so a buffer's vectors keep only their elements' alignment.
// Shared memory is aligned whatever the crop.
// form: unaligned
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global float *restrict _f,
 __local int16* __shared)
{
 float4 _1 = ((__global float4 *)_f)[2];
 ((__local float4 *)__shared)[1] = _1;
}
// ======== after
__kernel void _k(
 __global float *restrict m1,
 __local int16 *restrict m2)
{
 typedef float4 __attribute__((aligned(4))) float4_a4;
 int v3 = 2 * 4;
 float4 v4 = *(__global float4_a4 *)((__global float *)m1 + v3);
 int v5 = 1 * 4;
 *(__local float4 *)((__local float *)m2 + v5) = v4;
}
