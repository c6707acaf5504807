// The C functions wait for a transfer in the background, where they would otherwise race with it.
#include "check.h"
#include "pipelines.h"

#include <sys/mman.h>

namespace {

constexpr int width = 8192;
constexpr int height = 2048;
constexpr size_t bytes = size_t{width} * height;

// A buffer over pages of its own, with a download into them that has only just been queued.
struct Downloading {
    uint8_t *pages = static_cast<uint8_t *>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    Buffer<uint8_t> input{width, height};
    Buffer<uint8_t> output{pages, width, height};
    halide_ze_transfer_t transfer = 0;

    Downloading() {
        std::memset(input.data(), 7, bytes);
        input.set_host_dirty();
        for (int amount = 4; amount > 0; amount--) OK(brighten(input, amount, output));
        OK(halide_ze_copy_to_host_async(nullptr, output, &transfer));
    }

    ~Downloading() {
        halide_ze_transfer_wait(nullptr, transfer);
        munmap(pages, bytes);
    }

    bool has_arrived() const { return pages[bytes - 1] == 8 && std::memcmp(pages, pages + 1, bytes - 1) == 0; }
};

}  // namespace

TEST(background_download_ends_before_copy_to_host_returns, "HL_ZE_BRIDGE_POSE=discrete") {
    Downloading frame;
    Buffer<uint8_t> last_row = frame.output.cropped(1, height - 1, 1);
    CHECK_EQ(GROWTH(bytes_to_host, OK(halide_copy_to_host(nullptr, last_row))), 0);
    CHECK(frame.has_arrived());
    OK(halide_ze_transfer_wait(nullptr, std::exchange(frame.transfer, 0)));
}

TEST(background_download_ends_before_a_buffers_own_copy_to_host_returns, "HL_ZE_BRIDGE_POSE=discrete") {
    Downloading frame;
    CHECK_EQ(GROWTH(bytes_to_host, OK(frame.output.copy_to_host())), 0);
    CHECK(frame.has_arrived());
}

TEST(background_download_leaves_a_buffer_clean_unless_it_was_written_since, "HL_ZE_BRIDGE_POSE=discrete") {
    for (const bool written_since : {false, true}) {
        Downloading frame;
        if (written_since) OK(brighten(frame.input, 2, frame.output));
        OK(halide_ze_transfer_wait(nullptr, std::exchange(frame.transfer, 0)));
        CHECK(frame.has_arrived() && frame.output.device_dirty() == written_since);
        OK(frame.output.copy_to_host());
        CHECK_EQ(frame.pages[bytes - 1], written_since ? 9 : 8);
    }
}

TEST(background_download_ends_before_its_pixels_are_copied_on, "HL_ZE_BRIDGE_POSE=discrete") {
    Downloading frame;
    Buffer<uint8_t> corner(4, 4);
    corner.set_min(width - 4, height - 4);
    OK(halide_buffer_copy(nullptr, frame.output, nullptr, corner));
    CHECK_EQ(corner.data()[15], 8);
}

TEST(background_download_ends_before_its_pixels_are_uploaded, "HL_ZE_BRIDGE_POSE=discrete") {
    for (const bool in_background : {false, true}) {
        Downloading frame;
        Buffer<uint8_t> last_row(frame.pages + bytes - width, width, 1);
        Buffer<uint8_t> result(width, 1);
        halide_ze_transfer_t upload = 0;
        last_row.set_host_dirty();
        if (in_background) OK(halide_ze_copy_to_device_async(nullptr, last_row, &upload));
        OK(brighten(last_row, 1, result));
        OK(result.copy_to_host());
        OK(halide_ze_transfer_wait(nullptr, upload));
        CHECK_EQ(result.data()[width - 1], 9);
    }
}

TEST(background_download_ends_before_device_free_returns, "HL_ZE_BRIDGE_POSE=discrete") {
    Downloading frame;
    OK(frame.output.device_free());
    CHECK(frame.has_arrived());
}

TEST(background_upload_ends_before_device_free_returns, "HL_ZE_BRIDGE_POSE=discrete") {
    Downloading earlier;
    OK(halide_ze_transfer_wait(nullptr, std::exchange(earlier.transfer, 0)));
    Buffer<uint8_t> result(width, height);
    halide_ze_transfer_t upload;
    // The upload has to wait for these kernels, which read what it overwrites.
    for (int round = 0; round < 4; round++) OK(brighten(earlier.output, 0, result));
    earlier.output.set_host_dirty();
    OK(halide_ze_copy_to_device_async(nullptr, earlier.output, &upload));
    OK(brighten(earlier.output, 1, result));
    OK(earlier.output.device_free());
    std::memset(earlier.pages, 0, bytes);
    OK(result.copy_to_host());
    OK(halide_ze_transfer_wait(nullptr, upload));
    CHECK_EQ(result.data()[bytes - 1], 9);
}
