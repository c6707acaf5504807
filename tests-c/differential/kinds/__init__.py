"""Small pipelines for each kind of kernel that is wrong, does not fit or hides a mistake."""

from . import allocations, barriers, expressions, mistakes, names, shared_memory, textures

MODULES = (allocations, barriers, expressions, mistakes, names, shared_memory, textures)
