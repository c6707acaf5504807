// Each access is made only within its bounds, which are added as arguments, and a load that is skipped
// gives zero. An item keeps its first bad access in a private array. At the end, the first item to
// exchange the claim for the launch's token writes that to the report, with its ids.
// form: checked
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global const int *restrict _in,
 __global int *restrict _f,
 __local int16* __shared)
{
 int _x = get_local_id(0);
 int4 _1 = vload4(0, (__global int*)_in + _x);
 _f[_x] = _1.s0 + _1.s3;
}
// ======== after
__kernel void halide_ze_kernel(
 __global const int *restrict m1,
 __global int *restrict m2,
 __local int16 *restrict m3,
 const long v4,
 const long v5,
 const long v6,
 const long v7,
 __global int *restrict m8,
 __global long *restrict m9,
 const int v10)
{
 typedef int __attribute__((aligned(4), may_alias)) int_a4;
 typedef int4 __attribute__((aligned(4))) int4_a4;
 typedef uint __attribute__((aligned(4), may_alias)) uint_a4;
 long m11[5];
 *((__private long *)m11 + 0) = (long)0x0ul;
 *((__private long *)m11 + 1) = (long)0x0ul;
 *((__private long *)m11 + 2) = (long)0x0ul;
 *((__private long *)m11 + 3) = (long)0x0ul;
 *((__private long *)m11 + 4) = (long)0x0ul;
 int v12 = get_local_id(0);
 long v13 = v4 >> (long)0x2ul;
 long v14 = v5 >> (long)0x2ul;
 int m15[4];
 int4 v16 = (int4)(0);
 *(__private int4_a4 *)((__private int *)m15 + 0) = v16;
 long v17 = (long)v12;
 long v18 = v14 - (long)0x3ul;
 bool v19 = v13 <= v17;
 bool v20 = v17 < v18;
 bool v21 = v19 & v20;
 if (v21) {
  int4 v22 = *(__global int4_a4 *)((__global int *)m1 + v12);
  *(__private int4_a4 *)((__private int *)m15 + 0) = v22;
 } else {
  long v23 = *((__private long *)m11 + 0);
  bool v24 = v23 == (long)0x0ul;
  if (v24) {
   *((__private long *)m11 + 0) = (long)0x1ul;
   *((__private long *)m11 + 1) = (long)0x0ul;
   long v25 = (long)v12;
   *((__private long *)m11 + 2) = v25;
  }
 }
 int4 v26 = *(__private int4_a4 *)((__private int *)m15 + 0);
 int v27 = (int)(v26.s0);
 int v28 = (int)(v26.s3);
 int v29 = v27 + v28;
 long v30 = v6 >> (long)0x2ul;
 long v31 = v7 >> (long)0x2ul;
 long v32 = (long)v12;
 bool v33 = v30 <= v32;
 bool v34 = v32 < v31;
 bool v35 = v33 & v34;
 if (v35) {
  *((__global int *)m2 + v12) = v29;
 } else {
  long v36 = *((__private long *)m11 + 0);
  bool v37 = v36 == (long)0x0ul;
  if (v37) {
   *((__private long *)m11 + 0) = (long)0x2ul;
   *((__private long *)m11 + 1) = (long)0x0ul;
   long v38 = (long)v12;
   *((__private long *)m11 + 2) = v38;
  }
 }
 long v39 = *((__private long *)m11 + 0);
 bool v40 = v39 != (long)0x0ul;
 if (v40) {
  long m41[1];
  uint seen42 = *(volatile __global uint *)((__global uint_a4 *)m8 + 0);
  uint expected42;
  do {
   expected42 = seen42;
   int v43 = as_int(expected42);
   long v44 = (long)v43;
   *((__private long *)m41 + 0) = v44;
   seen42 = atomic_cmpxchg((volatile __global uint *)((__global uint_a4 *)m8 + 0), expected42, as_uint(v10));
  } while (seen42 != expected42);
  long v45 = *((__private long *)m41 + 0);
  long v46 = (long)v10;
  bool v47 = v45 != v46;
  if (v47) {
   long v48 = *((__private long *)m11 + 0);
   long v49 = *((__private long *)m11 + 1);
   long v50 = *((__private long *)m11 + 2);
   long v51 = *((__private long *)m11 + 3);
   long v52 = *((__private long *)m11 + 4);
   int v53 = get_local_id(0);
   int v54 = get_local_id(1);
   int v55 = get_local_id(2);
   int v56 = get_group_id(0);
   int v57 = get_group_id(1);
   int v58 = get_group_id(2);
   int v59 = get_local_size(0);
   *((__global long *)m9 + 0) = v48;
   *((__global long *)m9 + 1) = v49;
   *((__global long *)m9 + 2) = v50;
   *((__global long *)m9 + 3) = v51;
   *((__global long *)m9 + 4) = v52;
   long v60 = (long)v53;
   *((__global long *)m9 + 5) = v60;
   long v61 = (long)v54;
   *((__global long *)m9 + 6) = v61;
   long v62 = (long)v55;
   *((__global long *)m9 + 7) = v62;
   long v63 = (long)v56;
   *((__global long *)m9 + 8) = v63;
   long v64 = (long)v57;
   *((__global long *)m9 + 9) = v64;
   long v65 = (long)v58;
   *((__global long *)m9 + 10) = v65;
   long v66 = (long)v59;
   *((__global long *)m9 + 11) = v66;
  }
 }
}
