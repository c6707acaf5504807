"""NV12 to RGBA, with interpolated chroma and a gain, in 8-bit fixed point."""

import halide as hl
from definition import c, func, in_strips, in_tiles, sliding, x, y


def define(frame: hl.ImageParam, gain: hl.Param, target: hl.Target) -> hl.Func:
    rows = frame.height() * 2 / 3
    samples = func("samples", [x, y, c], hl.i16(frame[2 * x + c, rows + y]))
    # A row of chroma lies between two rows of luma.
    other = hl.clamp(y / 2 + 2 * (y % 2) - 1, 0, rows / 2 - 1)
    chroma = func("chroma", [x, y, c], (3 * samples[x, y / 2, c] + samples[x, other, c] >> 2) - 128)
    luma = (hl.i16(frame[x, y]) - 16) * hl.i16(hl.clamp(gain, 0, 1) * 64)
    blue, red = chroma[x / 2, y, 0], chroma[x / 2, y, 1]
    colours = [luma + 115 * red, luma - 14 * blue - 34 * red, luma + 135 * blue]
    bytes_ = [hl.u8_sat(colour >> 6) for colour in colours]
    rgba = func("rgba", [c, x, y], hl.mux(c, [*bytes_, hl.u8(255)]))

    frame.dim(0).set_min(0).dim(1).set_min(0)
    rgba.output_buffer().dim(0).set_bounds(0, 4).dim(1).set_stride(4)
    rgba.bound(c, 0, 4).bound(x, 0, frame.width() / 2 * 2).bound(y, 0, rows)
    if target.has_gpu_feature():
        in_tiles(rgba.vectorize(c))
    else:
        lanes = target.natural_vector_size(hl.Int(16))
        in_strips(rgba.unroll(c), 2 * lanes)
        sliding(chroma, rgba, lanes).reorder(c, x, y).unroll(c)
    return rgba
