"""Undoes a lens's barrel distortion in 8-bit RGB, with bilinear samples at computed places."""

import halide as hl
from definition import c, func, in_strips, in_tiles, x, y


def define(image: hl.ImageParam, barrel: hl.Param, target: hl.Target) -> hl.Func:
    width, height = image.width(), image.height()
    u, v = hl.f32(x - width / 2), hl.f32(y - height / 2)
    scale = 1 - (u * u + v * v) * (0.25 * barrel / hl.f32(width * width))
    # In 256ths of a pixel.
    across = hl.clamp(hl.i32(u * scale * 256) + width * 128, 0, (width - 1) * 256 - 1)
    down = hl.clamp(hl.i32(v * scale * 256) + height * 128, 0, (height - 1) * 256 - 1)

    def along(row: hl.Expr) -> hl.Expr:
        left, right = image[across / 256, row, c], image[across / 256 + 1, row, c]
        return hl.lerp(left, right, hl.u8(across))

    straight = func(
        "straight", [x, y, c], hl.lerp(along(down / 256), along(down / 256 + 1), hl.u8(down))
    )

    straight.bound(c, 0, 3).reorder(c, x, y).unroll(c)
    if target.has_gpu_feature():
        in_tiles(straight, 16, 16)
    else:
        in_strips(straight, target.natural_vector_size(hl.Float(32)))
    return straight
