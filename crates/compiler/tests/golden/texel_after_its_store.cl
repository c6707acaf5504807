// Two rounds of `(a, b) = (b + 5, a + 1)`. Halide reuses the first round's values in the second,
// which must read again. Within a round, `b` is computed from the `a` of before.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __read_write image1d_t _t_0,
 __read_write image1d_t _t_1,
 const int _x)
{
 int _1 = read_imagei(_t_1, _x).s0;
 int _2 = read_imagei(_t_0, _x).s0;
 int _3 = _1 + 5;
 write_imagei(_t_0, _x, (int4)(_3, 0, 0, 0));
 int _4 = _2 + 1;
 write_imagei(_t_1, _x, (int4)(_4, 0, 0, 0));
 write_imagei(_t_0, _x, (int4)(_3, 0, 0, 0));
 write_imagei(_t_1, _x, (int4)(_4, 0, 0, 0));
}
// ======== after
// repaired: updated texture (4x)
// repaired: texel after its store (2x)
// option: -cl-std=CL3.0
__kernel void _k(
 __read_write image1d_t m1,
 __read_write image1d_t m2,
 const int v3)
{
 int v4 = read_imagei(m2, v3).s0;
 int v5 = read_imagei(m1, v3).s0;
 int v6 = v4 + 5;
 int v7 = v5 + 1;
 write_imagei(m1, v3, (int4)((int)v6, 0, 0, 0));atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
 write_imagei(m2, v3, (int4)((int)v7, 0, 0, 0));atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
 int v8 = read_imagei(m2, v3).s0;
 int v9 = v8 + 5;
 int v10 = read_imagei(m1, v3).s0;
 int v11 = v10 + 1;
 write_imagei(m1, v3, (int4)((int)v9, 0, 0, 0));atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
 write_imagei(m2, v3, (int4)((int)v11, 0, 0, 0));atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
}
