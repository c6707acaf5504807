// To Halide a `bool` is an integer of one bit, in a cast, a complement and a sum.
// A parameter of that type arrives as a `uchar`.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global uchar *restrict _f,
 const short _s,
 const uchar _flag)
{
 bool _1 = (bool)(_s);
 bool _2 = ~_1;
 bool _3 = ~_flag;
 bool _4 = _2 + _3;
 _f[0] = _4;
}
// ======== after
// repaired: bool as one bit (4x)
__kernel void _k(
 __global uchar *restrict m1,
 const short v2,
 const uchar v3)
{
 short v4 = v2 & (short)1;
 bool v5 = v4 != (short)0;
 int v6 = (int)v5;
 int v7 = ~v6;
 int v8 = v7 & 1;
 bool v9 = v8 != 0;
 int v10 = (int)v3;
 int v11 = ~v10;
 int v12 = v11 & 1;
 bool v13 = v12 != 0;
 int v14 = (int)v9;
 int v15 = (int)v13;
 int v16 = v14 + v15;
 int v17 = v16 & 1;
 bool v18 = v17 != 0;
 uchar v19 = (uchar)v18;
 *((__global uchar *)m1 + 0) = v19;
}
