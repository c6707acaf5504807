// Items that share nothing are shared out among several groups of the device. Each works out which of
// Halide's items it is, from the three sides of Halide's group that are added as arguments.
// form: split
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f,
 __local int16* __shared)
{
 int _block = get_group_id(0);
 int _x = get_local_id(0);
 int _y = get_local_id(1);
 int _1 = _block + _x;
 _f[_1] = _y;
}
// ======== after
__kernel void halide_ze_kernel(
 __global int *restrict m1,
 __local int16 *restrict m2,
 const uint v3,
 const uint v4,
 const uint v5)
{
 uint v6 = v3 * v4;
 uint v7 = v6 * v5;
 int v8 = get_local_size(0);
 uint v9 = (uint)v8;
 uint v10 = v7 - (uint)1;
 uint v11 = v10 / v9;
 uint v12 = v11 + (uint)1;
 int v13 = get_group_id(0);
 uint v14 = (uint)v13;
 uint v15 = v14 / v12;
 uint v16 = v14 % v12;
 int v17 = (int)v15;
 int v18 = get_local_id(0);
 uint v19 = (uint)v18;
 uint v20 = v16 * v9;
 uint v21 = v20 + v19;
 uint v22 = v21 / v3;
 uint v23 = v21 % v3;
 int v24 = (int)v23;
 uint v25 = v22 % v4;
 int v26 = (int)v25;
 bool v27 = v21 < v7;
 if (v27) {
  int v28 = v17 + v24;
  *((__global int *)m1 + v28) = v26;
 }
}
