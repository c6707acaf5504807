/*OpenCL C x86-64-linux-opencl*/
// Only text that starts as Halide's does is optimised.
// A guard and clamped loads, which give a form an interior and edges.

__kernel void k(
 __global const uchar *restrict _input,
 __global uchar *restrict _output,
 const int _width,
 const int _height,
 __local int16* __shared)
{
 int _x = get_group_id(0) * 16 + get_local_id(0);
 int _y = get_group_id(1) * 8 + get_local_id(1);
 if (_x < _width && _y < _height) {
  uchar _0 = _input[_y * _width + max(_x - 1, 0)];
  uchar _1 = _input[_y * _width + min(_x + 1, _width - 1)];
  uchar _2 = _input[min(_y + 1, _height - 1) * _width + _x];
  _output[_y * _width + _x] = _0 + _1 * 3 + _2 * SALT;
 }
}
