// The controls of the bridge's test build, for cases that have a process of their own.
#pragma once

#include <level_zero/ze_api.h>

#include <cstddef>
#include <cstdint>

// Makes the driver call after the next `calls` return `status`.
void fail_after(int64_t calls, ze_result_t status);
// Makes every call that needs memory return `status`, after the next `calls` of them.
void fail_from(int64_t calls, ze_result_t status);
// Ends either, and says whether any call has failed.
bool stop_failing();
// The objects and allocations that the driver's clients hold.
size_t live_objects();
