#pragma once

#include <cstdint>

// Calls that have reached the driver, whichever runtime made them. They stay 0 for CUDA.
struct Counts {
    uint64_t allocations, kernels_created, copies;
    bool through_halide_ze;
};

Counts driver_counts();
