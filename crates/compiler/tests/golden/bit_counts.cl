// These helpers exist only in Halide's C++ back end. A narrow operand must not be widened with its sign.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global short *restrict _f,
 const short _s)
{
 short _1 = halide_popcount(_s);
 short _2 = halide_count_leading_zeros(_s);
 short _3 = halide_count_trailing_zeros(_s);
 _f[0] = _1;
 _f[1] = _2;
 _f[2] = _3;
}
// ======== after
// repaired: bit count (3x)
__kernel void _k(
 __global short *restrict m1,
 const short v2)
{
 ushort v3 = (ushort)v2;
 ushort v4 = popcount(v3);
 short v5 = (short)v4;
 ushort v6 = (ushort)v2;
 ushort v7 = clz(v6);
 short v8 = (short)v7;
 ushort v9 = (ushort)v2;
 ushort v10 = ~v9;
 ushort v11 = v9 - (ushort)1;
 ushort v12 = v10 & v11;
 ushort v13 = popcount(v12);
 short v14 = (short)v13;
 *((__global short *)m1 + 0) = v5;
 *((__global short *)m1 + 1) = v8;
 *((__global short *)m1 + 2) = v14;
}
