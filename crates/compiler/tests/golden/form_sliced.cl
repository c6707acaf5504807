// The shared memory is a slice of a buffer, and the barrier fences global memory. Each of the device's
// groups runs several of Halide's in turn, so that there are few slices.
// form: sliced
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global short *restrict _f,
 __local int16* _g_0)
{
 int _block = get_group_id(1);
 int _x = get_local_id(0);
 ((__local short *)_g_0)[_x] = 7;
 barrier(0 | CLK_LOCAL_MEM_FENCE);
 short _1 = ((__local short *)_g_0)[0];
 _f[_block] = _1;
}
// ======== after
__kernel void halide_ze_kernel(
 __global short *m1,
 __global int *m2,
 const int v3,
 const int v4,
 const int v5,
 const int v6)
{
 int v7 = get_group_id(0);
 int v8 = get_num_groups(0);
 int v9 = v6 + 127;
 int v10 = v9 & (-128);
 int v11 = v7 * v10;
 int v12 = v3 * v4;
 int v13 = v12 * v5;
 int v14 = v13 - v7;
 int v15 = v14 - 1;
 int v16 = v15 / v8;
 int v17 = v16 + 1;
 for (int v18 = 0; v18 < v17; v18++) {
  int v19 = v18 * v8;
  int v20 = v19 + v7;
  int v21 = v20 / v3;
  int v22 = v21 % v4;
  int v23 = get_local_id(0);
  int v24 = v11 >> 1;
  int v25 = v23 + v24;
  *((__global short *)m2 + v25) = (short)7;
  barrier(0 | CLK_GLOBAL_MEM_FENCE);
  int v26 = v11 >> 1;
  int v27 = 0 + v26;
  short v28 = *((__global short *)m2 + v27);
  *((__global short *)m1 + v22) = v28;
  barrier(0 | CLK_GLOBAL_MEM_FENCE);
 }
}
