// The blits that Intel's driver encodes, from the lines that PrintBlitDispatchDetails=1 makes it print.
#pragma once

#include "check.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <unistd.h>

// The driver prints only plain copies. It counts those in bytes, with no gap between their rows.
struct Blit {
    uint64_t src, dst, bytes;
};

inline bool prints_blits() { return setting("PrintBlitDispatchDetails") == "1"; }

inline std::vector<Blit> blits_during(const std::function<void()> &work) {
    FILE *const capture = std::tmpfile();
    CHECK(capture);
    {
        struct Redirection {
            const int original = dup(STDOUT_FILENO);
            ~Redirection() {
                std::fflush(stdout);
                dup2(original, STDOUT_FILENO);
                close(original);
            }
        } redirection;
        std::fflush(stdout);
        dup2(fileno(capture), STDOUT_FILENO);
        work();
    }
    std::rewind(capture);
    std::vector<Blit> blits;
    const char *const format = "Blit command. width: %" SCNu64 ", height: %" SCNu64 ", srcAddr: %" SCNx64 ", dstAddr: %" SCNx64;
    for (char line[512]; std::fgets(line, sizeof(line), capture);) {
        uint64_t width, height, src, dst;
        if (std::sscanf(line, format, &width, &height, &src, &dst) == 4) blits.push_back({src, dst, width * height});
    }
    std::fclose(capture);
    return blits;
}

// Byte ranges, as the first offset and the one past the last.
using Ranges = std::vector<std::pair<uint64_t, uint64_t>>;

// In order, with neighbours joined. Ranges that overlap stay apart, so a byte written twice shows.
inline Ranges joined(Ranges ranges) {
    std::sort(ranges.begin(), ranges.end());
    Ranges result;
    for (const auto &range : ranges) {
        if (!result.empty() && result.back().second == range.first) {
            result.back().second = range.second;
        } else {
            result.push_back(range);
        }
    }
    return result;
}
