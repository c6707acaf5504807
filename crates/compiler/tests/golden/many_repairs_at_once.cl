// Repairs compose, also within one expression.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global float *restrict _Sat,
 const uint _u,
 const int _0,
 __local int16* __shared)
{
 float3 _1 = ((__global float3 *)_Sat)[_0];
 for (int _i = 0; _i < 0 + 4; _i++)
 {
  int _p[4];
  float3 _2 = fmod(_1, inf_f32());
  int16 _3 = vload16(0, (__global int*)_Sat + _i);
  atomic_add(&_p[_0],_3.s12);
  int _4;
  if (_u)
  {
   _4 = (uint)(_3.s10) / _u;
  }
  else
  {
   _4 = halide_popcount(_p[(bool)(_u)]);
  }
  int2 _5 = int2_ops::replace(_3.xy, 1, _4);
  int2 _6 = _5 < _5.yx;
  int2 _7 = max(_6, _6);
  char2 _8 = _7 + _7;
  double _9 = min((double)(_2.s0), inf_f32());
  {
   union {unsigned long i; double f;} old_val;
   union {unsigned long i; double f;} new_val;
   do {
    old_val.f = ((__local double *)__shared)[_8.s0];
    new_val.f = _9;
   } while(atomic_cmpxchg((volatile __local unsigned long*)&__shared[_8.s0], old_val.i, new_val.i) != old_val.i);
  }
  barrier(0);
 }
}
// ======== after
// repaired: three-lane access (1x)
// repaired: lanes 10 to 15 (2x)
// repaired: vector built by lanes (1x)
// repaired: float remainder (1x)
// repaired: unsigned division by zero (1x)
// repaired: bit count (1x)
// repaired: constant of the wrong type (1x)
// repaired: arithmetic on conditions (2x)
// repaired: order of conditions (1x)
// repaired: bool as one bit (1x)
// repaired: 64-bit atomic (1x)
// repaired: atomic in shared memory (1x)
// repaired: atomic in private memory (1x)
// repaired: reserved name (1x)
// repaired: barrier with no fence (1x)
__kernel void _k(
 __global float *m1,
 const uint v2,
 const int v3,
 __local int16 *m4)
{
 typedef int16 __attribute__((aligned(4))) int16_a4;
 typedef ulong __attribute__((aligned(8), may_alias)) ulong_a8;
 typedef double __attribute__((aligned(8), may_alias)) double_a8;
 int v5 = v3 * 3;
 float3 v6 = vload3(0, ((__global float *)m1 + v5));
 int v7 = 0 + 4;
 for (int v8 = 0; v8 < v7; v8++) {
  int m9[4];
  float3 v10 = (float3)(as_float(0x7f800000u));
  float3 v11 = fmod(v6, v10);
  float3 v12 = sign(v10);
  float3 v13 = v11 * v12;
  float3 v14 = (float3)(as_float(0x0u));
  int3 v15 = v13 < v14;
  float3 v16 = v15 ? v10 : v14;
  float3 v17 = v11 + v16;
  int16 v18 = *(__global int16_a4 *)((__global int *)m1 + v8);
  int v19 = (int)(v18.sC);
  int v20 = *((__private int *)m9 + v3);
  int v21 = v20 + v19;
  *((__private int *)m9 + v3) = v21;
  int m22[1];
  *((__private int *)m22 + 0) = 0;
  bool v23 = v2 != (uint)0;
  if (v23) {
   int v24 = (int)(v18.sA);
   uint v25 = (uint)v24;
   uint v26 = max(v2, (uint)1);
   uint v27 = v25 / v26;
   uint v28 = min(v2, (uint)1);
   uint v29 = v27 * v28;
   int v30 = (int)v29;
   *((__private int *)m22 + 0) = v30;
  } else {
   uint v31 = v2 & (uint)1;
   bool v32 = v31 != (uint)0;
   int v33 = (int)v32;
   int v34 = *((__private int *)m9 + v33);
   uint v35 = (uint)v34;
   uint v36 = popcount(v35);
   int v37 = (int)v36;
   *((__private int *)m22 + 0) = v37;
  }
  int v38 = *((__private int *)m22 + 0);
  int2 v39 = (int2)(v18.s0, v38);
  int2 v40 = (int2)(v38, v18.s0);
  int2 v41 = v39 < v40;
  int2 v42 = v41 | v41;
  int2 v43 = convert_int2(-v42);
  int2 v44 = convert_int2(-v42);
  int2 v45 = v43 + v44;
  char2 v46 = convert_char2(v45);
  float v47 = (float)(v17.s0);
  double v48 = (double)v47;
  double v49 = min(v48, (double)as_float(0x7f800000u));
  char v50 = (char)(v46.s0);
  int v51 = (int)v50;
  ulong seen52 = *(volatile __local ulong *)((__local ulong_a8 *)m4 + v51);
  ulong expected52;
  do {
   expected52 = seen52;
   double v53 = as_double(expected52);
   seen52 = atom_cmpxchg((volatile __local ulong *)((__local ulong_a8 *)m4 + v51), expected52, as_ulong(v49));
  } while (seen52 != expected52);
  barrier(0 | CLK_LOCAL_MEM_FENCE);
 }
}
