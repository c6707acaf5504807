// doctest's runner, which also takes the beginnings of names, and fails if one of them matches nothing.
#define DOCTEST_CONFIG_IMPLEMENT
// doctest would put its own signal handlers in place of the driver's.
#define DOCTEST_CONFIG_NO_POSIX_SIGNALS
#include "check.h"

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <string>
#include <vector>

int main(int argc, char **argv) {
    // A failed check on another thread aborts, and its report must be out by then.
    std::cout << std::unitbuf;
    doctest::Context context(argc, argv);
    std::vector<std::string> beginnings;
    std::copy_if(argv + 1, argv + argc, std::back_inserter(beginnings), [](const char *word) { return word[0] != '-'; });
    for (const std::string &beginning : beginnings) context.addFilter("test-case", (beginning + "*").c_str());

    const int status = context.run();
    if (context.shouldExit()) return status;
    if (!executes()) std::puts("The driver is simulated: calls were checked, values were not.");
    // The empty beginning fails a run of no cases at all.
    beginnings.emplace_back();
    for (const std::string &beginning : beginnings) {
        const auto matches = [&](const std::string &name) { return name.rfind(beginning, 0) == 0; };
        if (std::none_of(cases_started.begin(), cases_started.end(), matches)) {
            std::printf("No case that ran begins with \"%s\".\n", beginning.c_str());
            return 1;
        }
    }
    return status;
}
