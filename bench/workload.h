// What a worker needs from the runtime that it measures.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

struct Workload {
    virtual ~Workload() = default;
    virtual void run(int calls) = 0;
    // Checks the last call's output, and then spoils it, so that a later call has to write it again.
    virtual bool is_right() = 0;
};

std::unique_ptr<Workload> make_workload(const std::string &name);

// What has reached the driver so far. It all stays 0 for CUDA.
struct Counts {
    uint64_t allocations = 0;
    uint64_t kernels_created = 0;
    uint64_t copies = 0;
    uint64_t bytes_copied = 0;
    uint64_t waits = 0;
    // The most device memory that was held at one time.
    uint64_t peak_bytes = 0;
    bool through_halide_ze = false;
};

Counts driver_counts();
