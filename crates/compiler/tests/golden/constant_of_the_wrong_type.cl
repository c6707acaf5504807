// An infinity or NaN is always a `float`, and C takes the least `int` for a `long`.
// OpenCL then cannot choose among a function's overloads.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global double *restrict _f,
 const double _d,
 const int _i)
{
 double _1 = min(_d, inf_f32());
 double _2 = max(nan_f32(), _1);
 uint _3 = abs_diff(_i, -2147483648);
 _f[_3] = _2;
}
// ======== after
// repaired: constant of the wrong type (3x)
__kernel void _k(
 __global double *restrict m1,
 const double v2,
 const int v3)
{
 double v4 = min(v2, (double)as_float(0x7f800000u));
 float v5 = nan_f32();
 double v6 = (double)v5;
 double v7 = max(v6, v4);
 uint v8 = abs_diff(v3, (-2147483647 - 1));
 *((__global double *)m1 + v8) = v7;
}
