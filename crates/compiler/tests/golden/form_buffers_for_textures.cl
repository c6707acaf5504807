// Dense buffers take the place of two textures. Halide reads a texel of 64 bits through 32, but the
// buffer gives it whole.
// form: long-buffer0 uchar-buffer1
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __read_only image2d_t _in,
 __write_only image1d_t _f,
 __local int16* __shared)
{
 int _x = get_local_id(0);
 int _1 = read_imagei(_in, (int2)(_x, 3)).s0;
 long _2 = convert_long(_1);
 long _3 = _2 >> (long)(40);
 uchar _4 = (uchar)(_3);
 write_imageui(_f, _x, (uint4)(_4, 0, 0, 0));
}
// ======== after
__kernel void halide_ze_kernel(
 __global const long *restrict m1,
 __global uchar *restrict m2,
 __local int16 *restrict m3,
 const int v4)
{
 int v5 = get_local_id(0);
 long v6 = (long)v4;
 long v7 = (long)v5;
 long v8 = (long)0x3ul * v6;
 long v9 = v8 + v7;
 long v10 = *((__global long *)m1 + v9);
 long v11 = (long)v10;
 long v12 = v11 >> (long)0x28ul;
 uchar v13 = (uchar)v12;
 long v14 = (long)v5;
 *((__global uchar *)m2 + v14) = v13;
}
