// OpenCL has no atomics there, and none is needed.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global long *restrict _f,
 const long _v)
{
 long _p[4];
 atom_add(&_p[2],_v);
 {
  long old_val;
  long new_val;
  do {
   old_val = _p[3];
   long _1 = _p[3];
   long _2 = max(_1, _v);
   new_val = _2;
  } while(atomic_cmpxchg((volatile __private long*)&_p[3], old_val, new_val) != old_val);
 }
 _f[0] = _p[_v];
}
// ======== after
// repaired: atomic in private memory (2x)
__kernel void _k(
 __global long *restrict m1,
 const long v2)
{
 long m3[4];
 long v4 = *((__private long *)m3 + 2);
 long v5 = v4 + v2;
 *((__private long *)m3 + 2) = v5;
 long v6 = *((__private long *)m3 + 3);
 long v7 = max(v6, v2);
 *((__private long *)m3 + 3) = v7;
 long v8 = *((__private long *)m3 + v2);
 *((__global long *)m1 + 0) = v8;
}
