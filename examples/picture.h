#pragma once

#include <HalideBuffer.h>

#include <cmath>

using Picture = Halide::Runtime::Buffer<uint8_t>;

// Hazy hills under a low sun: dull on purpose, so that there is something to enhance.
inline Picture make_picture(int width, int height) {
    Picture picture = Picture::make_interleaved(width, height, 3);
    picture.for_each_element([&](int x, int y, int c) {
        const float u = float(x) / height, v = float(y) / height;
        const float sky[] = {0.55f + 0.3f * v, 0.6f + 0.15f * v, 0.8f - 0.2f * v}, land[] = {0.25f, 0.4f, 0.3f};
        float value = sky[c] + (std::hypot(u - 1.2f, v - 0.3f) < 0.07f ? 0.25f - 0.08f * c : 0);
        for (int ridge = 1; ridge <= 4; ridge++) {
            const float top = 0.35f + 0.12f * ridge + 0.06f * std::sin(u * (2 + ridge) + 2 * ridge) + 0.008f * std::sin(u * 31 * ridge);
            if (v > top) value = land[c] * (1.7f - 0.3f * ridge) + 0.015f * std::sin(u * 170) * std::sin(v * 140);
        }
        picture(x, y, c) = static_cast<uint8_t>(70 + 110 * value);
    });
    picture.set_host_dirty();
    return picture;
}

inline bool same_pixels(const Picture &a, const Picture &b) {
    bool same = true;
    a.for_each_element([&](int x, int y, int c) { same &= a(x, y, c) == b(x, y, c); });
    return same;
}
