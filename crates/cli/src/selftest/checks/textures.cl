// textures.rs puts in the image's type and its coordinates.

#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable

__kernel void write_texels(
 __write_only IMAGE _texture,
 const uint _amount,
 const int _height,
 const int _width,
 __local int16* __shared)
{
 int _0 = get_group_id(0);
 int _1 = get_local_id(0);
 int _at = _0 * 64 + _1;
 int _x = _at % _width;
 int _y = _at / _width % _height;
 int _z = _at / _width / _height;
 uint _2 = _at * 3 + _amount;
write_imageui(_texture, COORDINATES, (uint4)(_2, 0, 0, 0));
}

__kernel void add_texels(
 __read_only IMAGE _texture,
 __global uint *restrict _sums,
 const int _height,
 const int _width,
 __local int16* __shared)
{
 int _0 = get_group_id(0);
 int _1 = get_local_id(0);
 int _at = _0 * 64 + _1;
 int _x = _at % _width;
 int _y = _at / _width % _height;
 int _z = _at / _width / _height;
 uint _2 = read_imageui(_texture, COORDINATES).s0;
 uint _3 = _sums[_at];
 _sums[_at] = _3 * 5 + _2;
}
