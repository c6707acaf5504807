// Each item reads what its neighbour has written to a private array. The array moves to the start of the
// shared memory, what was there moves on by 128 bytes, and the barrier gets a fence.
// form: shared2
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f,
 __local int16* _h_0)
{
 int _x = get_local_id(0);
 int _g[9];
 _g[_x] = _x;
 barrier(0);
 int _1 = _x + 1;
 int _2 = _g[_1];
 ((__local int *)_h_0)[_x] = _2;
}
// ======== after
__kernel void halide_ze_kernel(
 __global int *m1,
 __local int16 *m2)
{
 int v3 = get_local_id(0);
 *((__local int *)m2 + v3) = v3;
 barrier(0 | CLK_LOCAL_MEM_FENCE);
 int v4 = v3 + 1;
 int v5 = *((__local int *)m2 + v4);
 int v6 = 128 >> 2;
 int v7 = v3 + v6;
 *((__local int *)m2 + v7) = v5;
}
