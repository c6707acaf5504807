"""The devices that Halide's settings allow."""

import ctypes
from dataclasses import dataclass, fields

from . import _fork
from ._library import call, library

_CURRENT_DEVICE = -1

library.halide_ze_has_gpu.restype = ctypes.c_bool


@dataclass(frozen=True)
class Device:
    """`halide_ze_device_info_t` of halide_ze.h."""

    index: int
    """What HL_GPU_DEVICE calls it."""
    name: str
    kind: str
    """One of "gpu", "cpu" and "acc"."""
    vendor_id: int
    device_id: int
    api_version: tuple[int, int]
    """The driver's Level Zero version, major and minor."""
    driver_build: int
    max_work_group_size: int
    local_memory_bytes: int
    memory_bytes: int
    max_allocation_bytes: int
    integrated: bool
    immediate_lists: bool
    copy_engine: bool
    fp16: bool
    fp64: bool
    imports_host_memory: bool
    imports_dma_buf: bool
    fallback: bool
    """The library reaches it through OpenCL, and not through the Level Zero loader."""


class _DeviceInfo(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char * 256),
        ("kind", ctypes.c_char * 4),
        ("index", ctypes.c_int),
        ("vendor_id", ctypes.c_uint32),
        ("device_id", ctypes.c_uint32),
        ("api_version", ctypes.c_uint32),
        ("driver_build", ctypes.c_uint32),
        ("max_work_group_size", ctypes.c_uint32),
        ("local_memory_bytes", ctypes.c_uint32),
        ("memory_bytes", ctypes.c_uint64),
        ("max_allocation_bytes", ctypes.c_uint64),
        ("integrated", ctypes.c_bool),
        ("immediate_lists", ctypes.c_bool),
        ("copy_engine", ctypes.c_bool),
        ("fp16", ctypes.c_bool),
        ("fp64", ctypes.c_bool),
        ("imports_host_memory", ctypes.c_bool),
        ("imports_dma_buf", ctypes.c_bool),
        ("fallback", ctypes.c_bool),
        ("reserved", ctypes.c_uint64 * 8),
    ]


def _describe(index: int) -> Device:
    info = _DeviceInfo()
    call("halide_ze_get_device_info", None, index, ctypes.byref(info))
    values = {field.name: getattr(info, field.name) for field in fields(Device)}
    values["name"] = info.name.decode(errors="replace")
    values["kind"] = info.kind.decode()
    values["api_version"] = divmod(info.api_version, 1 << 16)
    return Device(**values)


def devices() -> list[Device]:
    """The devices, best first. With no driver at all it raises `Error`, which names the cure."""
    _fork.check()
    _fork.note_drivers_opened()
    count = ctypes.c_int()
    call("halide_ze_get_device_count", None, ctypes.byref(count))
    return [_describe(index) for index in range(count.value)]


def start_device() -> None:
    """Starts the device that pipelines would run on."""
    _fork.check()
    _fork.note_drivers_opened()
    _describe(_CURRENT_DEVICE)


def has_gpu() -> bool:
    """Whether pipelines would run on a GPU. A CPU does not count, and it never raises."""
    _fork.note_drivers_opened()
    return bool(library.halide_ze_has_gpu())
