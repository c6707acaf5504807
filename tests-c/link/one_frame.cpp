// Runs one kernel, and prints the error if that fails. It judges no pixel, so it suits a simulated driver.
#include <HalideBuffer.h>

#include <cstdio>

#include "brighten.h"

int main() {
    halide_set_error_handler([](void *, const char *message) { std::puts(message); });
    Halide::Runtime::Buffer<uint8_t> input(64, 16), output(64, 16);
    input.fill(1);
    return brighten(input, 1, output) != 0 || output.copy_to_host() != 0;
}
