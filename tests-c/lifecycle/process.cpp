// Exit and fork, from a program that works linked and under the preload. The argument picks one.
#include <HalideBuffer.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#include "chain.h"

using Halide::Runtime::Buffer;

namespace {

// Destroyed after the driver's own statics.
Buffer<uint16_t> input(512, 512), output(512, 512);

constexpr int calls = 5;

void queue_work() {
    input.fill(1);
    for (int i = 0; i < calls; i++) {
        if (chain(input, i, output) != 0) std::_Exit(1);
    }
}

// What `chain` makes of a pixel of 1.
uint16_t chained(int step) {
    uint16_t value = 1;
    for (int stage = 0; stage < 15; stage++) value = value * 3 + step + stage;
    return value ^ step;
}

// Like a writer that saves the last frame when the program ends.
struct Saver {
    ~Saver() {
        if (!armed) return;
        const bool right = output.copy_to_host() == 0 && output.all_equal(chained(calls - 1));
        std::puts(right ? "the last frame is right" : "the last frame is lost");
    }

    bool armed = false;
} saver;

int fork_and_run() {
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

std::atomic<int> frames{0};

// An error here goes to Halide's default handler, which aborts.
[[noreturn]] void run_for_ever() {
    Buffer<uint16_t> own_input(64, 64);
    for (;; frames++) {
        Buffer<uint16_t> own_output(64, 64);
        own_input.fill(1);
        chain(own_input, 1, own_output);
        own_output.copy_to_host();
    }
}

int leave_threads_running() {
    for (int i = 0; i < 3; i++) std::thread(run_for_ever).detach();
    while (frames < 10) usleep(1000);
    return 0;
}

// Exits only if the signal has interrupted the driver, which the library calls with locks held. An
// exit from inside malloc could hang whatever the library did.
void exit_if_in_the_driver(int, siginfo_t *, void *interrupted) {
    const greg_t instruction = static_cast<ucontext_t *>(interrupted)->uc_mcontext.gregs[REG_RIP];
    Dl_info place;
    if (dladdr(reinterpret_cast<void *>(instruction), &place) && std::strstr(place.dli_fname, "_bridge.so")) std::exit(0);
}

[[noreturn]] void exit_on_a_signal() {
    // No destructor runs on these, so only the library's own exit can wait for its caller.
    Buffer<uint16_t> own_input(64, 64), own_output(64, 64);
    chain(own_input, 1, own_output);
    own_output.device_sync();

    struct sigaction action = {};
    action.sa_sigaction = exit_if_in_the_driver;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(SIGALRM, &action, nullptr);
    std::thread([caller = pthread_self()] {
        for (;; usleep(300)) pthread_kill(caller, SIGALRM);
    }).detach();
    for (uint16_t step = 0;; step++) chain(own_input, step, own_output);
}

}  // namespace

int main(int argc, char **argv) {
    const std::string how = argc > 1 ? argv[1] : "";
    if (how == "thread") {
        std::thread(queue_work).join();
        return 0;
    }
    if (how == "running_threads") return leave_threads_running();
    if (how == "signal") exit_on_a_signal();
    queue_work();
    if (how == "fork") return fork_and_run();
    saver.armed = how == "late_download";
}
