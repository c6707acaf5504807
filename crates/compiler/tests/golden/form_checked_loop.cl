// The first loop's indices depend on nothing that it reads, so a dry run tests them all. Where they are in
// bounds, the loop runs with no tests. The second loop follows what it reads, and tests each access.
// form: checked
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f,
 const int _n,
 __local int16* __shared)
{
 for (int _r = 0; _r < 0 + _n; _r++)
 {
  _f[_r] = _r;
 }
 for (int _s = 0; _s < 0 + _n; _s++)
 {
  int _1 = _f[_s];
  _f[_1] = _s;
 }
}
// ======== after
__kernel void halide_ze_kernel(
 __global int *restrict m1,
 const int v2,
 __local int16 *restrict m3,
 const long v4,
 const long v5,
 __global int *restrict m6,
 __global long *restrict m7,
 const int v8)
{
 typedef int __attribute__((aligned(4), may_alias)) int_a4;
 typedef uint __attribute__((aligned(4), may_alias)) uint_a4;
 long m9[5];
 *((__private long *)m9 + 0) = (long)0x0ul;
 *((__private long *)m9 + 1) = (long)0x0ul;
 *((__private long *)m9 + 2) = (long)0x0ul;
 *((__private long *)m9 + 3) = (long)0x0ul;
 *((__private long *)m9 + 4) = (long)0x0ul;
 int v10 = 0 + v2;
 int m11[1];
 *((__private int *)m11 + 0) = 0;
 for (int v12 = 0; v12 < v10; v12++) {
  long v13 = v4 >> (long)0x2ul;
  long v14 = v5 >> (long)0x2ul;
  long v15 = (long)v12;
  bool v16 = v13 <= v15;
  bool v17 = v15 < v14;
  bool v18 = v16 & v17;
  int v19 = *((__private int *)m11 + 0);
  int v20 = v18 ? v19 : 1;
  *((__private int *)m11 + 0) = v20;
 }
 int v21 = *((__private int *)m11 + 0);
 bool v22 = v21 == 0;
 if (v22) {
  for (int v23 = 0; v23 < v10; v23++) {
   *((__global int *)m1 + v23) = v23;
  }
 } else {
  for (int v24 = 0; v24 < v10; v24++) {
   long v25 = v4 >> (long)0x2ul;
   long v26 = v5 >> (long)0x2ul;
   long v27 = (long)v24;
   bool v28 = v25 <= v27;
   bool v29 = v27 < v26;
   bool v30 = v28 & v29;
   if (v30) {
    *((__global int *)m1 + v24) = v24;
   } else {
    long v31 = *((__private long *)m9 + 0);
    bool v32 = v31 == (long)0x0ul;
    if (v32) {
     *((__private long *)m9 + 0) = (long)0x1ul;
     *((__private long *)m9 + 1) = (long)0x0ul;
     long v33 = (long)v24;
     *((__private long *)m9 + 2) = v33;
    }
   }
  }
 }
 int v34 = 0 + v2;
 for (int v35 = 0; v35 < v34; v35++) {
  long v36 = v4 >> (long)0x2ul;
  long v37 = v5 >> (long)0x2ul;
  int m38[1];
  *((__private int *)m38 + 0) = 0;
  long v39 = (long)v35;
  bool v40 = v36 <= v39;
  bool v41 = v39 < v37;
  bool v42 = v40 & v41;
  if (v42) {
   int v43 = *((__global int *)m1 + v35);
   *((__private int *)m38 + 0) = v43;
  } else {
   long v44 = *((__private long *)m9 + 0);
   bool v45 = v44 == (long)0x0ul;
   if (v45) {
    *((__private long *)m9 + 0) = (long)0x2ul;
    *((__private long *)m9 + 1) = (long)0x0ul;
    long v46 = (long)v35;
    *((__private long *)m9 + 2) = v46;
   }
  }
  int v47 = *((__private int *)m38 + 0);
  long v48 = v4 >> (long)0x2ul;
  long v49 = v5 >> (long)0x2ul;
  long v50 = (long)v47;
  bool v51 = v48 <= v50;
  bool v52 = v50 < v49;
  bool v53 = v51 & v52;
  if (v53) {
   *((__global int *)m1 + v47) = v35;
  } else {
   long v54 = *((__private long *)m9 + 0);
   bool v55 = v54 == (long)0x0ul;
   if (v55) {
    *((__private long *)m9 + 0) = (long)0x3ul;
    *((__private long *)m9 + 1) = (long)0x0ul;
    long v56 = (long)v47;
    *((__private long *)m9 + 2) = v56;
   }
  }
 }
 long v57 = *((__private long *)m9 + 0);
 bool v58 = v57 != (long)0x0ul;
 if (v58) {
  long m59[1];
  uint seen60 = *(volatile __global uint *)((__global uint_a4 *)m6 + 0);
  uint expected60;
  do {
   expected60 = seen60;
   int v61 = as_int(expected60);
   long v62 = (long)v61;
   *((__private long *)m59 + 0) = v62;
   seen60 = atomic_cmpxchg((volatile __global uint *)((__global uint_a4 *)m6 + 0), expected60, as_uint(v8));
  } while (seen60 != expected60);
  long v63 = *((__private long *)m59 + 0);
  long v64 = (long)v8;
  bool v65 = v63 != v64;
  if (v65) {
   long v66 = *((__private long *)m9 + 0);
   long v67 = *((__private long *)m9 + 1);
   long v68 = *((__private long *)m9 + 2);
   long v69 = *((__private long *)m9 + 3);
   long v70 = *((__private long *)m9 + 4);
   int v71 = get_local_id(0);
   int v72 = get_local_id(1);
   int v73 = get_local_id(2);
   int v74 = get_group_id(0);
   int v75 = get_group_id(1);
   int v76 = get_group_id(2);
   int v77 = get_local_size(0);
   *((__global long *)m7 + 0) = v66;
   *((__global long *)m7 + 1) = v67;
   *((__global long *)m7 + 2) = v68;
   *((__global long *)m7 + 3) = v69;
   *((__global long *)m7 + 4) = v70;
   long v78 = (long)v71;
   *((__global long *)m7 + 5) = v78;
   long v79 = (long)v72;
   *((__global long *)m7 + 6) = v79;
   long v80 = (long)v73;
   *((__global long *)m7 + 7) = v80;
   long v81 = (long)v74;
   *((__global long *)m7 + 8) = v81;
   long v82 = (long)v75;
   *((__global long *)m7 + 9) = v82;
   long v83 = (long)v76;
   *((__global long *)m7 + 10) = v83;
   long v84 = (long)v77;
   *((__global long *)m7 + 11) = v84;
  }
 }
}
