// `atomic_cmpxchg` takes 32 bits. The function for 64 is `atom_cmpxchg`.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global long *restrict _f,
 const long _v)
{
 {
  long old_val;
  long new_val;
  do {
   old_val = _f[3];
   long _1 = _f[3];
   long _2 = max(_1, _v);
   new_val = _2;
  } while(atomic_cmpxchg((volatile __global long*)&_f[3], old_val, new_val) != old_val);
 }
}
// ======== after
// repaired: 64-bit atomic (1x)
__kernel void _k(
 __global long *restrict m1,
 const long v2)
{
 typedef long __attribute__((aligned(8), may_alias)) long_a8;
 typedef ulong __attribute__((aligned(8), may_alias)) ulong_a8;
 ulong seen3 = *(volatile __global ulong *)((__global ulong_a8 *)m1 + 3);
 ulong expected3;
 do {
  expected3 = seen3;
  long v4 = as_long(expected3);
  long v5 = as_long(v4);
  long v6 = max(v5, v2);
  seen3 = atom_cmpxchg((volatile __global ulong *)((__global ulong_a8 *)m1 + 3), expected3, as_ulong(v6));
 } while (seen3 != expected3);
}
