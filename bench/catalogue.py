"""The realistic pipelines and their buffers. A machine that only runs them needs no Halide for this."""

from collections.abc import Callable
from dataclasses import dataclass

Shape = tuple[int, ...]
# The input's and the output's, for a frame's width and height.
Shapes = Callable[[int, int], tuple[Shape, Shape]]

MOTION_BLOCK = 8
PRODUCT_TILE = 64


@dataclass(frozen=True)
class Entry:
    title: str
    # As numpy names them.
    input_type: str
    output_type: str
    shapes: Shapes


def planes(inputs: int, outputs: int) -> Shapes:
    """The shapes of two images with so many planes. One plane takes no dimension."""

    def shapes(width: int, height: int) -> tuple[Shape, Shape]:
        first, second = (
            (width, height, n) if n > 1 else (width, height) for n in (inputs, outputs)
        )
        return first, second

    return shapes


def motion_shapes(width: int, height: int) -> tuple[Shape, Shape]:
    return (width, height, 2), (width // MOTION_BLOCK, height // MOTION_BLOCK)


def product_shapes(_: int, height: int) -> tuple[Shape, Shape]:
    side = height // PRODUCT_TILE * PRODUCT_TILE
    return (side, side, 2), (side, side)


def video_shapes(width: int, height: int) -> tuple[Shape, Shape]:
    return (width, height * 3 // 2), (4, width, height)


# Each is defined by the file of its name in pipelines/.
PIPELINES = {
    "camera": Entry("Raw camera", "uint16", "uint8", planes(1, 3)),
    "denoise": Entry("Bilateral filter", "float32", "float32", planes(1, 1)),
    "edges": Entry("Edge detection", "uint8", "uint8", planes(1, 1)),
    "histogram": Entry("Histogram equalisation", "uint8", "uint8", planes(1, 1)),
    "motion": Entry("Motion search", "uint8", "uint8", motion_shapes),
    "product": Entry("Matrix product", "float32", "float32", product_shapes),
    "pyramid": Entry("Laplacian pyramid", "float32", "float32", planes(1, 1)),
    "scan": Entry("Running sums", "uint8", "uint8", planes(1, 1)),
    "sharpen": Entry("Unsharp mask", "float32", "float32", planes(3, 3)),
    "video": Entry("NV12 to RGBA", "uint8", "uint8", video_shapes),
    "warp": Entry("Lens correction", "uint8", "uint8", planes(3, 3)),
}
