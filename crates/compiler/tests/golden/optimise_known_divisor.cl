// The form knows that the parameter is 7. The compiler must not, or it could divide in another way.
// form: {"plan":{"layout":"Coarsened","lanes":1,"lane_axis":0,"together":[1,1,1],"unrolling":160,"edges":"OneByOne","packing":"ByItem"},"sample":{"groups":[1,1,1],"group":[8,1,1],"local_bytes":1,"ints":[7]},"knowledge":"Sizes"}
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global float *restrict _f,
 const int _n,
 __local int16* __shared)
{
 int _thread = get_local_id(0);
 float _1 = _f[_thread];
 float _2 = (float)(_n);
 float _3 = _1 / _2;
 _f[_thread] = _3;
}
// ======== after
__attribute__((reqd_work_group_size(8, 1, 1)))
__kernel void halide_ze_kernel(
 __global float *restrict m1,
 const int v2,
 __local int16 *restrict m3,
 const int v4,
 const int v5,
 const int v6)
{
 int v7 = get_local_id(0);
 float v8 = (float)7;
 int v9 = v4 >> 31;
 int v10 = (int)v9;
 float v11 = *((__global float *)m1 + v7);
 float v12 = (float)(v11);
 int v13 = as_int(v8);
 int v14 = v13 ^ v10;
 float v15 = as_float(v14);
 float v16 = v12 / v15;
 *((__global float *)m1 + v7) = v16;
}
