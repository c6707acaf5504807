#include "counts.h"

#include <halide_ze.h>

#include <cstring>
#include <dlfcn.h>

#pragma weak halide_ze_get_stats
#pragma weak halide_ze_is_active

namespace {

// Halide's OpenCL runtime makes its calls under one lock.
Counts stock;

// Every argument and result of the counted functions is an integer or a pointer.
using Call = intptr_t (*)(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t);

template<int id, uint64_t Counts::*counter>
void *counting(void *function) {
    static Call real;
    real = reinterpret_cast<Call>(function);
    const Call wrapper = [](auto... arguments) { return ++(stock.*counter), real(arguments...); };
    return reinterpret_cast<void *>(wrapper);
}

}  // namespace

// Replaces Halide's own look-up with the same one, and counts on the way.
extern "C" void *halide_opencl_get_symbol(void *, const char *name) {
    void *found = dlsym(RTLD_DEFAULT, name);
    if (found) return found;
    found = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name);
    if (!std::strcmp(name, "clCreateBuffer")) return counting<0, &Counts::allocations>(found);
    if (!std::strcmp(name, "clCreateKernel")) return counting<1, &Counts::kernels_created>(found);
    if (!std::strcmp(name, "clEnqueueWriteBuffer")) return counting<2, &Counts::copies>(found);
    if (!std::strcmp(name, "clEnqueueReadBuffer")) return counting<3, &Counts::copies>(found);
    return found;
}

Counts driver_counts() {
    halide_ze_stats_t ours;
    if (!halide_ze_get_stats || halide_ze_get_stats(&ours) != 0) return stock;
    return {ours.driver_allocations, ours.kernels_created, ours.copy_commands, halide_ze_is_active()};
}
