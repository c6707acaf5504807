// These are written as Halide writes its own, so that the library treats them alike.

#define __address_space__input __global
#define __address_space__output __global

__kernel void rotate_and_add(
 __address_space__input const uint *restrict _input,
 __address_space__output uint *restrict _output,
 const uint _amount,
 const uint _count,
 const uint _shift,
 __local int16* __shared)
{
 int _0 = get_group_id(0);
 int _1 = get_local_id(0);
 uint _2 = _0 * 64 + _1;
 uint _3 = (_2 + _shift) % _count;
 uint _4 = _input[_3];
 _output[_2] = _4 + _amount;
}

__kernel void add_to_bytes(
 __address_space__output uchar *restrict _output,
 __local int16* __shared)
{
 int _0 = get_local_id(0);
 uchar _1 = _output[_0];
 _output[_0] = _1 + _0;
}

__kernel void triple_vectors(
 __address_space__input const uint *restrict _input,
 __address_space__output uint *restrict _output,
 __local int16* __shared)
{
 int _0 = get_local_id(0);
 uint4 _1 = ((__address_space__input uint4 *)_input)[_0];
 uint4 _2 = _1 * 3;
 ((__address_space__output uint4 *)_output)[_0] = _2;
}

__kernel void reverse_in_groups(
 __address_space__input const uint *restrict _input,
 __address_space__output uint *restrict _output,
 const int _group,
 __local int16* __shared)
{
 int _0 = get_group_id(0);
 int _1 = get_local_id(0);
 int _2 = _0 * _group + _1;
 uint _3 = _input[_2];
 ((__local uint *)__shared)[_1] = _3;
 barrier(CLK_LOCAL_MEM_FENCE);
 int _4 = _group - 1 - _1;
 uint _5 = ((__local uint *)__shared)[_4];
 _output[_2] = _5 - _3;
}
