// The two neighbours that each lane gathers are loaded as one wider integer.
// form: {"plan":{"layout":{"Tile":[8,1,1]},"lanes":8,"lane_axis":0,"together":[1,1,1],"unrolling":160,"edges":"OneByOne","packing":"ByItem"},"sample":{"groups":[100,1,1],"group":[8,1,1],"local_bytes":1,"ints":[]},"knowledge":"Sizes"}
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global const float *restrict _table,
 __global const uchar *restrict _in,
 __global float *restrict _out,
 __local int16* __shared)
{
 int _block = get_group_id(0);
 int _thread = get_local_id(0);
 int _0 = _block * 8;
 int _x = _0 + _thread;
 uchar _1 = _in[_x];
 int _2 = (int)(_1);
 int _3 = _2 + 1;
 float _4 = _table[_2];
 float _5 = _table[_3];
 float _6 = _4 + _5;
 _out[_x] = _6;
}
// ======== after
__attribute__((reqd_work_group_size(1, 1, 1)))
__attribute__((vec_type_hint(float16)))
__kernel void halide_ze_kernel(
 __global const float *restrict m1,
 __global const uchar *restrict m2,
 __global float *restrict m3,
 __local int16 *restrict m4,
 const int v5,
 const int v6,
 const int v7)
{
 typedef uchar8 __attribute__((aligned(1))) uchar8_a1;
 typedef float2 __attribute__((aligned(4))) float2_a4;
 typedef float8 __attribute__((aligned(4))) float8_a4;
 int v8 = get_group_id(0);
 int v9 = v8 * 8;
 halide_ze_prefetch(((__global uchar *)m2 + v9 + 320));
 uchar8 v10 = *(__global uchar8_a1 *)((__global uchar *)m2 + v9);
 int8 v11 = convert_int8(v10);
 int v12 = (int)(v11.s0);
 float2 v13 = *(__global float2_a4 *)((__global float *)m1 + v12);
 int v14 = (int)(v11.s1);
 float2 v15 = *(__global float2_a4 *)((__global float *)m1 + v14);
 int v16 = (int)(v11.s2);
 float2 v17 = *(__global float2_a4 *)((__global float *)m1 + v16);
 int v18 = (int)(v11.s3);
 float2 v19 = *(__global float2_a4 *)((__global float *)m1 + v18);
 int v20 = (int)(v11.s4);
 float2 v21 = *(__global float2_a4 *)((__global float *)m1 + v20);
 int v22 = (int)(v11.s5);
 float2 v23 = *(__global float2_a4 *)((__global float *)m1 + v22);
 int v24 = (int)(v11.s6);
 float2 v25 = *(__global float2_a4 *)((__global float *)m1 + v24);
 int v26 = (int)(v11.s7);
 float2 v27 = *(__global float2_a4 *)((__global float *)m1 + v26);
 ulong v28 = as_ulong(v13);
 ulong v29 = as_ulong(v15);
 ulong v30 = as_ulong(v21);
 ulong v31 = as_ulong(v23);
 ulong4 v32 = (ulong4)(v28, v29, v30, v31);
 float8 v33 = as_float8(v32);
 ulong v34 = as_ulong(v17);
 ulong v35 = as_ulong(v19);
 ulong v36 = as_ulong(v25);
 ulong v37 = as_ulong(v27);
 ulong4 v38 = (ulong4)(v34, v35, v36, v37);
 float8 v39 = as_float8(v38);
 float8 v40 = (float8)(v33.s0246, v39.s0246);
 float8 v41 = (float8)(v40.s01452367);
 float8 v42 = as_float8(v32);
 float8 v43 = as_float8(v38);
 float8 v44 = (float8)(v42.s1357, v43.s1357);
 float8 v45 = (float8)(v44.s01452367);
 float8 v46 = v41 + v45;
 halide_ze_prefetch(((__global float *)m3 + v9 + 80));
 *(__global float8_a4 *)((__global float *)m3 + v9) = v46;
}
