"""The executable and the shared libraries of this process, as they lie in memory."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass

_PT_LOAD = 1
_PF_W = 2
_PF_R = 4


class _ProgramHeader(ctypes.Structure):
    """Elf64_Phdr."""

    _fields_ = [
        ("type", ctypes.c_uint32),
        ("flags", ctypes.c_uint32),
        ("offset", ctypes.c_uint64),
        ("address", ctypes.c_uint64),
        ("physical_address", ctypes.c_uint64),
        ("file_size", ctypes.c_uint64),
        ("size", ctypes.c_uint64),
        ("alignment", ctypes.c_uint64),
    ]


class _FileHeader(ctypes.Structure):
    """The start of Elf64_Ehdr."""

    _fields_ = [
        ("identity_to_entry", ctypes.c_char * 32),
        ("program_headers", ctypes.c_uint64),
        ("sections_to_sizes", ctypes.c_char * 16),
        ("program_header_count", ctypes.c_uint16),
    ]


class _LinkMap(ctypes.Structure):
    """The start of struct link_map."""

    _fields_ = [
        ("bias", ctypes.c_uint64),
        ("name", ctypes.c_char_p),
        ("dynamic_section", ctypes.c_void_p),
        ("next", ctypes.c_void_p),
    ]


class _AddressInfo(ctypes.Structure):
    """Dl_info."""

    _fields_ = [
        ("file", ctypes.c_char_p),
        ("start", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
        ("symbol_address", ctypes.c_void_p),
    ]


_libc = ctypes.CDLL(None)
_libc.memmem.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p, ctypes.c_size_t]
_libc.memmem.restype = ctypes.c_void_p


def _any_holds(segments: list[range], needle: bytes) -> bool:
    return any(_libc.memmem(span.start, len(span), needle, len(needle)) for span in segments)


@dataclass(frozen=True)
class Module:
    name: str
    handle: int
    """What `dlopen` returns for it."""
    variables: list[range]
    constants: list[range]

    def covers(self, address: int) -> bool:
        return any(address in span for span in self.variables + self.constants)

    def points_to(self, address: int) -> bool:
        return _any_holds(self.variables, bytes(ctypes.c_void_p(address)))

    def has_text(self, text: bytes) -> bool:
        return _any_holds(self.constants, text)


def _module(link: _LinkMap) -> Module:
    module = Module(
        link.name.decode(errors="replace") or "the executable", ctypes.addressof(link), [], []
    )
    place = _AddressInfo()
    if not _libc.dladdr(ctypes.c_void_p(link.dynamic_section), ctypes.byref(place)):
        return module
    file = _FileHeader.from_address(place.start)
    headers = _ProgramHeader * file.program_header_count
    for header in headers.from_address(place.start + file.program_headers):
        if header.type == _PT_LOAD and header.flags & _PF_R:
            start = link.bias + header.address
            segments = module.variables if header.flags & _PF_W else module.constants
            segments.append(range(start, start + header.size))
    return module


def modules() -> Iterator[Module]:
    # dl_iterate_phdr would call Python with the loader's lock held, and could deadlock with an import.
    address = _libc._handle
    while address:
        link = _LinkMap.from_address(address)
        yield _module(link)
        address = link.next
