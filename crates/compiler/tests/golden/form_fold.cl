// Each item plays two roles, in a loop on either side of the barrier.
// What was loaded is kept in an array, and what follows from the ids is computed again.
// form: fold2
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f,
 __local int16* __shared)
{
 int _x = get_local_id(0);
 int _1 = _f[_x];
 ((__local int *)__shared)[_x] = _1;
 barrier(0 | CLK_LOCAL_MEM_FENCE);
 int _2 = ((__local int *)__shared)[0];
 int _3 = _1 + _2;
 _f[_x] = _3;
}
// ======== after
// repaired: barrier with no fence (1x)
__kernel void halide_ze_kernel(
 __global int *m1,
 __local int16 *m2,
 const uint v3,
 const uint v4,
 const uint v5)
{
 uint v6 = v3 * v4;
 uint v7 = v6 * v5;
 int v8 = get_local_size(0);
 uint v9 = (uint)v8;
 int m10[2];
 for (int v11 = 0; v11 < 1; v11++) { for (int v12 = 0; v12 < 1; v12++) { for (int v13 = 0; v13 < 2; v13++) {
  uint v14 = (uint)v13;
  int v15 = get_local_id(0);
  uint v16 = (uint)v15;
  uint v17 = v14 * v9;
  uint v18 = v17 + v16;
  uint v19 = v18 % v3;
  int v20 = (int)v19;
  bool v21 = v18 < v7;
  int v22 = v11 * 1;
  int v23 = v22 + v12;
  int v24 = v23 * 2;
  int v25 = v24 + v13;
  if (v21) {
   int v26 = *((__global int *)m1 + v20);
   int v27 = 0 * 2;
   int v28 = v27 + v25;
   *((__private int *)m10 + v28) = v26;
   *((__local int *)m2 + v20) = v26;
  }
 } } }
 barrier(0 | CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
 for (int v29 = 0; v29 < 1; v29++) { for (int v30 = 0; v30 < 1; v30++) { for (int v31 = 0; v31 < 2; v31++) {
  uint v32 = (uint)v31;
  int v33 = get_local_id(0);
  uint v34 = (uint)v33;
  uint v35 = v32 * v9;
  uint v36 = v35 + v34;
  uint v37 = v36 % v3;
  int v38 = (int)v37;
  bool v39 = v36 < v7;
  int v40 = v29 * 1;
  int v41 = v40 + v30;
  int v42 = v41 * 2;
  int v43 = v42 + v31;
  if (v39) {
   int v44 = 0 * 2;
   int v45 = v44 + v43;
   int v46 = *((__private int *)m10 + v45);
   int v47 = *((__local int *)m2 + 0);
   int v48 = v46 + v47;
   *((__global int *)m1 + v38) = v48;
  }
 } } }
}
