// Out of range, the CPU wraps and OpenCL may do anything. The second cast is known to be in range.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global ushort *restrict _f,
 const float _a)
{
 ushort _1 = (ushort)(_a);
 float _2 = float_from_bits(1132396544 /* 255 */);
 float _3 = min(_a, _2);
 float _4 = float_from_bits(0 /* 0 */);
 float _5 = max(_3, _4);
 uchar _6 = (uchar)(_5);
 _f[_6] = _1;
}
// ======== after
// repaired: float to a narrow integer (1x)
__kernel void _k(
 __global ushort *restrict m1,
 const float v2)
{
 int v3 = (int)v2;
 ushort v4 = (ushort)v3;
 float v5 = min(v2, as_float(0x437f0000u));
 float v6 = max(v5, as_float(0x0u));
 uchar v7 = (uchar)v6;
 int v8 = (int)v7;
 *((__global ushort *)m1 + v8) = v4;
}
