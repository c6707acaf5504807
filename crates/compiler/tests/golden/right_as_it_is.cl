// Each line is close to one that needs a repair.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global float *restrict _f,
 __global long *restrict _l,
 const int _i,
 const uint _u,
 const uint _v,
 const short _s)
{
 float4 _3 = ((__global float4 *)_f)[_i];
 float3 _4 = vload3(0, (__global float*)_f + 1);
 float _5 = _3.s3;
 uint _6 = (uint)(3ul);
 uint4 _7 = _6;
 uint4 _8 = _7 / _7;
 uint _9 = max(_u, _6);
 uint _10 = _v % _9;
 int _11 = _i / _s;
 float _12 = _5 / _5;
 float _13 = min(_5, inf_f32());
 uchar _14 = _i;
 bool _15 = (bool)(_14);
 int _16 = 0;
 int4 _17 = convert_int4(_3);
 int4 _18 = max(_16, _17);
 int4 _19 = _3 < _3;
 int4 _20 = select(_18, _18, _19);
 int4 _21 = max(_20, _20);
 int _22 = _i ^ -2147483648;
 ulong2 _23 = as_ulong2(_21);
 int _24 = (int)(_15);
 int _25 = 0 - _24;
 int _26 = min(_25, _25);
 atom_add(&_l[_i],_26);
 {
  union {unsigned int i; float f;} old_val;
  union {unsigned int i; float f;} new_val;
  do {
   old_val.f = _f[_i];
   new_val.f = _13;
  } while(atomic_cmpxchg((volatile __global unsigned int*)&_f[_i], old_val.i, new_val.i) != old_val.i);
 }
}
// ======== after
// unchanged
