// A vector's condition is -1 where it holds, and Halide adds two of them as if it were 1.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global uchar *restrict _f)
{
 uchar4 _0 = ((__global uchar4 *)_f)[0];
 char4 _1 = _0 < _0.yzwx;
 short4 _2 = convert_short4(_1);
 short4 _3 = _2 + _2;
 uchar4 _4 = _3;
 ((__global uchar4 *)_f)[0] = _4;
}
// ======== after
// repaired: arithmetic on conditions (2x)
__kernel void _k(
 __global uchar *restrict m1)
{
 int v2 = 0 * 4;
 uchar4 v3 = *(__global uchar4 *)((__global uchar *)m1 + v2);
 uchar4 v4 = (uchar4)(v3.s1230);
 int4 v5 = convert_int4(v3 < v4);
 short4 v6 = convert_short4(-v5);
 short4 v7 = convert_short4(-v5);
 short4 v8 = v6 + v7;
 uchar4 v9 = convert_uchar4(v8);
 int v10 = 0 * 4;
 *(__global uchar4 *)((__global uchar *)m1 + v10) = v9;
}
