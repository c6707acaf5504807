// Apart from check.h, since <future> is slow to compile.
#pragma once

#include "check.h"

#include <future>

// Whether the work ends by itself, so that a case can free it before it fails.
template<typename T>
bool ends(const std::future<T> &work) {
    return comes_true([&] { return work.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
}
