// Loops over α and over β have one name in C, and nothing tells which one an index means.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f)
{
 for (int _f_s0_______ = 0; _f_s0_______ < 0 + 2; _f_s0_______++)
 {
  for (int _f_s0_______ = 0; _f_s0_______ < 0 + 2; _f_s0_______++)
  {
   _f[_f_s0_______] = _f_s0_______;
  }
 }
}
// ======== after
// not lowered: _f_s0_______ stands for two things in Halide's OpenCL C; give the Func, buffer or Param behind it a name of its own that starts with a letter and has only ASCII letters, digits and _
