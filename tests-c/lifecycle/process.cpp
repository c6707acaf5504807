// Exit and fork, from a program that works linked and under the preload. The argument picks one.
#include <HalideBuffer.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#include "chain.h"

using Halide::Runtime::Buffer;

namespace {

// Destroyed after the driver's own statics.
Buffer<uint16_t> input(512, 512), output(512, 512);

void queue_work() {
    input.fill(1);
    for (int i = 0; i < 5; i++) {
        if (chain(input, i, output) != 0) std::_Exit(1);
    }
}

}  // namespace

int main(int argc, char **argv) {
    const std::string how = argc > 1 ? argv[1] : "";
    if (how == "thread") {
        std::thread(queue_work).join();
        return 0;
    }
    queue_work();
    if (how == "fork") {
        if (fork() == 0) {
            halide_set_error_handler([](void *, const char *message) { std::fprintf(stderr, "%s\n", message); });
            const bool refused = chain(input, 0, output) != 0;
            // A child that exits normally runs every destructor.
            std::exit(refused ? 0 : 1);
        }
        int status = 1;
        wait(&status);
        return status != 0 || chain(input, 0, output) != 0 || output.copy_to_host() != 0;
    }
}
