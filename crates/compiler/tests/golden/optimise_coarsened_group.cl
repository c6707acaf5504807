// On a GPU a group with barriers gets half as many items, each with two roles.
// form: {"plan":{"layout":"Coarsened","lanes":1,"lane_axis":0,"together":[2,1,1],"unrolling":160,"edges":"OneByOne","packing":"ByItem"},"sample":{"groups":[100,1,1],"group":[8,1,1],"local_bytes":1,"ints":[]},"knowledge":"Sizes"}
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global const float *restrict _in,
 __global float *restrict _out,
 __local int16* __shared)
{
 int _block = get_group_id(0);
 int _thread = get_local_id(0);
 int _0 = _block * 8;
 int _x = _0 + _thread;
 float _1 = _in[_x];
 ((__local float *)__shared)[_thread] = _1;
 barrier(0 | CLK_LOCAL_MEM_FENCE);
 int _2 = 7 - _thread;
 float _3 = ((__local float *)__shared)[_2];
 float _4 = _3 + _1;
 _out[_x] = _4;
}
// ======== after
__attribute__((reqd_work_group_size(4, 1, 1)))
__kernel void halide_ze_kernel(
 __global const float *restrict m1,
 __global float *m2,
 __local int16 *m3,
 const int v4,
 const int v5,
 const int v6)
{
 int v7 = get_group_id(0);
 int v8 = get_local_id(0);
 float m9[2];
 int v10 = v7 * 8;
 int v11 = v8 * 2;
 int v12 = v10 + v11;
 float2 v13 = *(__global float2 *)((__global float *)m1 + v12);
 float v14 = (float)(v13.s0);
 float v15 = (float)(v13.s1);
 *((__private float *)m9 + 0) = v14;
 *((__private float *)m9 + 0 + 1) = v15;
 float2 v16 = (float2)(v14, v15);
 *(__local float2 *)((__local float *)m3 + v11) = v16;
 barrier(0 | CLK_LOCAL_MEM_FENCE);
 int v17 = v8 * (-2);
 float v18 = *((__private float *)m9 + 0);
 float2 v19 = *(__local float2 *)((__local float *)m3 + v17 + 6);
 float v20 = (float)(v19.s1);
 float v21 = v20 + v18;
 float v22 = *((__private float *)m9 + 0 + 1);
 float v23 = (float)(v19.s0);
 float v24 = v23 + v22;
 float2 v25 = (float2)(v21, v24);
 *(__global float2 *)((__global float *)m2 + v12) = v25;
}
