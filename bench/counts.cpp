// Counts driver calls: halide-ze's from its statistics, and the stock runtime's on their way to OpenCL.
#include "workload.h"

#include <halide_ze.h>

#include <algorithm>
#include <cstring>
#include <dlfcn.h>
#include <unordered_map>

#pragma weak halide_ze_get_counter
#pragma weak halide_ze_get_stats
#pragma weak halide_ze_is_active

namespace {

// Halide's OpenCL runtime makes its calls under one lock.
Counts stock;

// Every argument and result of the counted functions is an integer or a pointer.
using Word = intptr_t;
using Call = Word (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

enum class FifthArgument { other, bytes };

// Each `id` has a wrapper of its own.
template<int id, uint64_t Counts::*counter, FifthArgument fifth = FifthArgument::other>
void *counting(void *function) {
    static Call real;
    real = reinterpret_cast<Call>(function);
    const Call wrapper = [](Word a, Word b, Word c, Word d, Word size, auto... rest) {
        ++(stock.*counter);
        if (fifth == FifthArgument::bytes) stock.bytes_copied += size;
        return real(a, b, c, d, size, rest...);
    };
    return reinterpret_cast<void *>(wrapper);
}

// The stock runtime asks for exactly what is alive, so its peak is the least that any runtime needs.
std::unordered_map<Word, uint64_t> buffer_sizes;
uint64_t bytes_held;

void *creating_buffers(void *function) {
    static const auto real = reinterpret_cast<Word (*)(Word, Word, Word, Word, Word)>(function);
    return reinterpret_cast<void *>(+[](Word context, Word flags, Word size, Word host, Word status) {
        const Word buffer = real(context, flags, size, host, status);
        stock.allocations++;
        bytes_held += buffer_sizes[buffer] = size;
        stock.peak_bytes = std::max(stock.peak_bytes, bytes_held);
        return buffer;
    });
}

void *releasing_buffers(void *function) {
    static const auto real = reinterpret_cast<int (*)(Word)>(function);
    return reinterpret_cast<void *>(+[](Word buffer) {
        if (const auto known = buffer_sizes.extract(buffer)) bytes_held -= known.mapped();
        return real(buffer);
    });
}

}  // namespace

// Replaces Halide's own look-up with the same one, and counts on the way.
extern "C" void *halide_opencl_get_symbol(void *, const char *name) {
    void *found = dlsym(RTLD_DEFAULT, name);
    if (found) return found;
    found = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name);
    if (!std::strcmp(name, "clCreateBuffer")) return creating_buffers(found);
    if (!std::strcmp(name, "clReleaseMemObject")) return releasing_buffers(found);
    if (!std::strcmp(name, "clCreateImage")) return counting<1, &Counts::allocations>(found);
    if (!std::strcmp(name, "clCreateKernel")) return counting<2, &Counts::kernels_created>(found);
    if (!std::strcmp(name, "clEnqueueWriteBuffer")) return counting<3, &Counts::copies, FifthArgument::bytes>(found);
    if (!std::strcmp(name, "clEnqueueReadBuffer")) return counting<4, &Counts::copies, FifthArgument::bytes>(found);
    if (!std::strcmp(name, "clEnqueueWriteImage")) return counting<5, &Counts::copies>(found);
    if (!std::strcmp(name, "clFinish")) return counting<6, &Counts::waits>(found);
    return found;
}

Counts driver_counts() {
    halide_ze_stats_t stats;
    if (!halide_ze_get_stats || halide_ze_get_stats(&stats) != 0) return stock;
    Counts ours;
    ours.allocations = stats.driver_allocations;
    ours.kernels_created = stats.kernels_created;
    ours.copies = stats.copy_commands;
    ours.bytes_copied = stats.bytes_to_device + stats.bytes_to_host;
    ours.waits = stats.host_waits;
    halide_ze_get_counter("peak_device_bytes", &ours.peak_bytes);
    ours.through_halide_ze = halide_ze_is_active();
    return ours;
}
