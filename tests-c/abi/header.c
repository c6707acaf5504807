/* The header stands alone and beside Halide's. This file is compiled as C and as C++. */
#include <halide_ze.h>

#include <HalideRuntime.h>
#include <string.h>

int main(void) {
    halide_ze_stats_t stats;
    /* Released programs rely on these sizes. */
    if (sizeof stats != 320 || sizeof(halide_ze_device_info_t) != 376) return 1;
    return halide_ze_get_stats(&stats) || stats.launches || halide_ze_is_active() || strcmp(halide_ze_version(), EXPECTED_VERSION);
}
