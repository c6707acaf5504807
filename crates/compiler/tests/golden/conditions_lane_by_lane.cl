// In a reduction of a vector, Halide makes a mask of each lane's condition. `_3` and `_7` are such,
// since their sum is narrowed with no cast. `_11` is the pipeline's own, and stays -1.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f,
 const int _a,
 const int _b)
{
 bool _1 = _a < 40;
 int _2 = (int)(_1);
 int _3 = 0 - _2;
 long _4 = (long)(_3);
 bool _5 = 9 < _a;
 int _6 = (int)(_5);
 int _7 = 0 - _6;
 long _8 = (long)(_7);
 long _9 = _4 + _8;
 uchar _14 = _9;
 int _10 = (int)(_b < 50);
 int _11 = 0 - _10;
 int _12 = _a & _11;
 int _13 = halide_popcount(_12);
 _f[_14] = _13;
}
// ======== after
// repaired: bit count (1x)
// repaired: arithmetic on conditions (1x)
__kernel void _k(
 __global int *restrict m1,
 const int v2,
 const int v3)
{
 bool v4 = v2 < 40;
 bool v5 = 9 < v2;
 long v6 = (long)v4;
 long v7 = (long)v5;
 long v8 = v6 + v7;
 uchar v9 = (uchar)v8;
 bool v10 = v3 < 50;
 int v11 = (int)v10;
 int v12 = 0 - v11;
 int v13 = v2 & v12;
 uint v14 = (uint)v13;
 uint v15 = popcount(v14);
 int v16 = (int)v15;
 int v17 = (int)v9;
 *((__global int *)m1 + v17) = v16;
}
