// The first barrier follows a store from before the loop, and one from the round before. The second
// follows a load of what is written later, and what the third follows is never read.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f,
 __global int *restrict _heap_0,
 __local int16* __shared)
{
 int _x = get_local_id(0);
 ((__local int *)__shared)[_x] = _x;
 for (int _i = 0; _i <= 3; _i++)
 {
  barrier(0);
  int _1 = ((__local int *)__shared)[_i];
  int _2 = _heap_0[_i];
  barrier(0);
  _f[_1] = _2;
  barrier(0);
  _heap_0[_x] = _2;
 }
}
// ======== after
// repaired: barrier with no fence (2x)
__kernel void _k(
 __global int *m1,
 __global int *m2,
 __local int16 *m3)
{
 int v4 = get_local_id(0);
 *((__local int *)m3 + v4) = v4;
 int v5 = 3 + 1;
 for (int v6 = 0; v6 < v5; v6++) {
  barrier(0 | CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
  int v7 = *((__local int *)m3 + v6);
  int v8 = *((__global int *)m2 + v6);
  barrier(0 | CLK_GLOBAL_MEM_FENCE);
  *((__global int *)m1 + v7) = v8;
  barrier(0);
  *((__global int *)m2 + v4) = v8;
 }
}
