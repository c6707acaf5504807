// Serves run.py. Each request is a line, and its answer is "answer" and a JSON object, on a line of
// their own, since a driver may print too.
//
//   run NAME CALLS     microseconds and driver calls, in total
//   count NAME CALLS   the same, and callgrind writes a profile of those calls
//   check NAME         whether the last call's pixels are right
//   drop NAME          frees the workload's buffers
//   peak NAME          the most bytes of device memory that the process has held
#include "workload.h"

#if __has_include(<valgrind/callgrind.h>)
#include <valgrind/callgrind.h>
#else
#define CALLGRIND_START_INSTRUMENTATION
#define CALLGRIND_DUMP_STATS
#define CALLGRIND_STOP_INSTRUMENTATION
#endif

#include <chrono>
#include <iostream>
#include <map>

namespace {

using Answer = std::map<std::string, double>;

Answer run(Workload &workload, int calls, bool profiled) {
    const Counts before = driver_counts();
    const auto start = std::chrono::steady_clock::now();
    if (profiled) {
        CALLGRIND_START_INSTRUMENTATION;
    }
    workload.run(calls);
    if (profiled) {
        CALLGRIND_DUMP_STATS;
        CALLGRIND_STOP_INSTRUMENTATION;
    }
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    const Counts after = driver_counts();
    return {{"microseconds", time.count()},
            {"allocations", after.allocations - before.allocations},
            {"kernels_created", after.kernels_created - before.kernels_created},
            {"copies", after.copies - before.copies},
            {"bytes_copied", after.bytes_copied - before.bytes_copied},
            {"waits", after.waits - before.waits},
            {"through_halide_ze", after.through_halide_ze}};
}

void print(const Answer &answer) {
    std::cout << std::fixed << "\nanswer {";
    const char *separator = "";
    for (const auto &[key, value] : answer) {
        std::cout << separator << '"' << key << "\": " << value;
        separator = ", ";
    }
    std::cout << '}' << std::endl;
}

}  // namespace

int main() {
    std::map<std::string, std::unique_ptr<Workload>> workloads;
    for (std::string request, name; std::cin >> request >> name;) {
        std::unique_ptr<Workload> &workload = workloads[name];
        if (!workload) workload = make_workload(name);
        if (request == "check") {
            print({{"right", workload->is_right()}});
        } else if (request == "peak") {
            print({{"bytes", driver_counts().peak_bytes}});
        } else if (request == "drop") {
            workloads.erase(name);
            print({});
        } else {
            int calls = 1;
            std::cin >> calls;
            print(run(*workload, calls, request == "count"));
        }
    }
}
