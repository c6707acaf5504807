#include "bridge.h"
#include "check.h"

#include <dlfcn.h>

namespace {

template<typename Function>
Function *from_bridge(const char *name) {
    void *found = dlsym(dlopen(setting("ZE_ENABLE_ALT_DRIVERS").c_str(), RTLD_NOW), name);
    CHECK(found);
    return reinterpret_cast<Function *>(found);
}

// Returns what was left of the previous count, which is negative if its fault has struck.
using Arm = int64_t(int64_t calls, uint32_t status);

}  // namespace

void fail_after(int64_t calls, ze_result_t status) { from_bridge<Arm>("halide_ze_bridge_fail_after")(calls, status); }

void fail_from(int64_t calls, ze_result_t status) { from_bridge<Arm>("halide_ze_bridge_fail_from")(calls, status); }

bool stop_failing() { return from_bridge<Arm>("halide_ze_bridge_fail_after")(-1, ZE_RESULT_SUCCESS) < 0; }

size_t live_objects() { return from_bridge<size_t()>("halide_ze_bridge_live_objects")(); }
