// The exchange lacks the cast that the read has, so it steps by the size of an `int16`.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 const ulong _v,
 __local int16* __shared)
{
 {
  unsigned long old_val;
  unsigned long new_val;
  do {
   old_val = ((__local ulong *)__shared)[3];
   ulong _1 = ((__local ulong *)__shared)[3];
   ulong _2 = max(_1, _v);
   new_val = _2;
  } while(atomic_cmpxchg((volatile __local unsigned long*)&__shared[3], old_val, new_val) != old_val);
 }
}
// ======== after
// repaired: 64-bit atomic (1x)
// repaired: atomic in shared memory (1x)
__kernel void _k(
 const ulong v1,
 __local int16 *restrict m2)
{
 ulong seen3 = *(volatile __local ulong *)((__local ulong *)m2 + 3);
 ulong expected3;
 do {
  expected3 = seen3;
  ulong v4 = as_ulong(expected3);
  ulong v5 = as_ulong(v4);
  ulong v6 = max(v5, v1);
  seen3 = atom_cmpxchg((volatile __local ulong *)((__local ulong *)m2 + 3), expected3, as_ulong(v6));
 } while (seen3 != expected3);
}
