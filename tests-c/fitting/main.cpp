// Runs the pipelines of generate.cpp on the GPU and on the CPU, and prints how many values differ.
// Each argument is NAME, NAME:N or NAME:N:WIDTH. It knows nothing of the library.
#include <HalideBuffer.h>

#include <array>
#include <cstdio>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

using Halide::Runtime::Buffer;
using Pipeline = int(halide_buffer_t *input, int n, halide_buffer_t *output);

#define PIPELINE(name) extern "C" Pipeline name, name##_cpu;
#include "pipelines.def"
#undef PIPELINE

namespace {

struct Versions {
    Pipeline *gpu;
    Pipeline *cpu;
};

const std::map<std::string, Versions> pipelines = {
#define PIPELINE(name) {#name, {name, name##_cpu}},
#include "pipelines.def"
};

void run(const char *argument) {
    char name[32] = "";
    int n = 5;
    int width = 150;
    std::sscanf(argument, "%31[^:]:%d:%d", name, &n, &width);
    const Versions &pipeline = pipelines.at(name);

    const int height = width > 2000 ? 2 : 100;
    Buffer<int> input(width, height), got(width, height), wanted(width, height);
    std::minstd_rand random(1);
    input.for_each_value([&](int &value) { value = random() % 65521; });
    input.set_host_dirty();
    if (pipeline.cpu(input, n, wanted) || pipeline.gpu(input, n, got) || got.copy_to_host()) {
        std::printf("%s: failed\n", argument);
        return;
    }
    int wrong = 0;
    got.for_each_value([&](int a, int b) { wrong += a != b; }, wanted);
    std::printf("%s: %d wrong\n", argument, wrong);
}

}  // namespace

int main(int argc, char **argv) {
    halide_set_error_handler([](void *, const char *text) { std::fprintf(stderr, "handler: %s\n", text); });
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    // Takes the small blocks that each pipeline has freed. The handle that a memoized stage leaves
    // dangling is then always junk, and never another buffer's.
    std::vector<std::unique_ptr<std::array<uint64_t, 2>>> junk;
    for (int at = 1; at < argc; at++) {
        run(argv[at]);
        for (int block = 0; block < 1000; block++) junk.emplace_back(new std::array<uint64_t, 2>{0, 0xbad});
    }
}
