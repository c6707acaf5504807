// Holds one pipeline for real.py: `pipeline_worker MODULE gpu|cpu INPUT_SHAPE OUTPUT_SHAPE`, with shapes
// such as 1920x1080x3. Requests and answers are lines, as in worker.cpp.
//
//   run CALLS     each call is followed by a sync, and nothing is transferred
//   frame CALLS   each call uploads the input and downloads the output
//   save PATH     writes the output's bytes, and then spoils them
#include <HalideBuffer.h>
#include <halide_ze.h>

#include <chrono>
#include <dlfcn.h>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#pragma weak halide_ze_get_counter
#pragma weak halide_ze_get_counter_name

namespace {

using Buffer = Halide::Runtime::Buffer<>;

template<typename Function>
Function *find(const char *module, const std::string &name) {
    void *opened = dlopen(module, RTLD_NOW);
    void *found = opened ? dlsym(opened, name.c_str()) : nullptr;
    if (!found) {
        std::cerr << dlerror() << '\n';
        std::exit(1);
    }
    return reinterpret_cast<Function *>(found);
}

Buffer make_buffer(const halide_filter_argument_t &argument, const char *shape) {
    std::istringstream text(shape);
    std::vector<int> extents;
    for (std::string extent; std::getline(text, extent, 'x');) extents.push_back(std::stoi(extent));
    return Buffer(argument.type, extents);
}

// The answer holds each of halide-ze's counters, if it is there.
void print_answer(double milliseconds) {
    std::cout << "\nanswer {\"milliseconds\": " << milliseconds;
    for (int i = 0; halide_ze_get_counter_name && halide_ze_get_counter_name(i); i++) {
        uint64_t value = 0;
        halide_ze_get_counter(halide_ze_get_counter_name(i), &value);
        std::cout << ", \"" << halide_ze_get_counter_name(i) << "\": " << value;
    }
    std::cout << '}' << std::endl;
}

}  // namespace

// Halide's default error handler ends the program, so no call below needs its result checked.
int main(int argc, char **argv) {
    if (argc != 5) return 2;
    const std::string schedule = argv[2];
    const auto pipeline = find<int(halide_buffer_t *, float, halide_buffer_t *)>(argv[1], schedule);
    const auto *arguments = find<halide_filter_metadata_t *()>(argv[1], schedule + "_metadata")()->arguments;
    Buffer input = make_buffer(arguments[0], argv[3]), output = make_buffer(arguments[2], argv[4]);
    find<int(halide_buffer_t *)>(argv[1], "scene")(input);
    input.set_host_dirty();

    for (std::string request, word; std::cin >> request && std::getline(std::cin >> std::ws, word);) {
        const auto start = std::chrono::steady_clock::now();
        if (request == "save") {
            output.copy_to_host();
            std::ofstream(word, std::ios::binary).write(static_cast<char *>(output.data()), output.size_in_bytes());
            std::memset(output.data(), 0x55, output.size_in_bytes());
            output.set_host_dirty();
        } else {
            for (int calls = std::stoi(word); calls > 0; calls--) {
                if (request == "frame") input.set_host_dirty();
                pipeline(input, 1.0f, output);
                request == "frame" ? output.copy_to_host() : output.device_sync();
            }
        }
        print_answer(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
}
