/*OpenCL C x86-64-linux-opencl*/
// Only text that starts as Halide's does is optimised.
// Each group turns its tile upside down, through local memory and a barrier.

__kernel void k(
 __global const uchar *restrict _input,
 __global uchar *restrict _output,
 const int _width,
 const int _height,
 __local int16* __shared)
{
 int _0 = get_local_id(0);
 int _1 = get_local_id(1);
 int _x = get_group_id(0) * 16 + _0;
 int _y = get_group_id(1) * 8 + _1;
 uchar _2 = _input[min(_y, _height - 1) * _width + min(_x, _width - 1)];
 ((__local uchar *)__shared)[_1 * 16 + _0] = _2;
 barrier(CLK_LOCAL_MEM_FENCE);
 if (_x < _width && _y < _height) {
  uchar _3 = ((__local uchar *)__shared)[(7 - _1) * 16 + _0];
  _output[_y * _width + _x] = _2 + _3 * SALT;
 }
}
