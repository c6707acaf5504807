// The first loop's constant goes before the shift. The second has it there already.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f,
 __local int16* __shared)
{
 int _x = get_local_id(0);
 int _1 = 0 - _x;
 int _2 = _1 >> 2;
 int _3 = _2 + 2;
 for (int _i = 0; _i < 0 + _3; _i++)
 {
  _f[_x] = _i;
 }
 int _4 = 8 - _x;
 int _5 = _4 >> 2;
 for (int _j = 0; _j < 0 + _5; _j++)
 {
  _f[_x] = _j;
 }
}
// ======== after
// repaired: loop that ends at a shift (1x)
__kernel void _k(
 __global int *restrict m1,
 __local int16 *restrict m2)
{
 int v3 = get_local_id(0);
 int v4 = 0 - v3;
 int v5 = v4 + 8;
 int v6 = v5 >> 2;
 for (int v7 = 0; v7 < v6; v7++) {
  *((__global int *)m1 + v3) = v7;
 }
 int v8 = 8 - v3;
 int v9 = v8 >> 2;
 int v10 = 0 + v9;
 for (int v11 = 0; v11 < v10; v11++) {
  *((__global int *)m1 + v3) = v11;
 }
}
