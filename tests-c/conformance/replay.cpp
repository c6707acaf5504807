// A call whose commands were seen before executes a kept list, and the answers do not change.
#include "bridge.h"
#include "check.h"
#include "client.h"
#include "pipelines.h"

namespace {

// A traced command has an event of its own, so it is never the same twice.
bool replays() {
    const bool allowed = setting("HL_ZE_SUBMIT") != "immediate" && setting("HL_ZE_REPLAY") != "0";
    return allowed && takes_shortcuts() && setting("HL_ZE_TRACE").empty();
}

// By then the pool's addresses have settled, and the cl* front has learnt where a call ends.
constexpr int rounds_to_warm = 14;

// Runs `round` until it is warm, and then checks that each of its calls is replayed, if that is expected.
void check_replayed(bool expected, int calls_in_a_round, const std::function<void()> &round) {
    constexpr int rounds = 3;
    for (int i = 0; i < rounds_to_warm; i++) round();
    const int64_t hits = counter("replay_hits");
    const int64_t misses = counter("replay_misses");
    const int64_t lists = GROWTH(lists_created, for (int i = 0; i < rounds; i++) round());
    if (!expected) return;
    CHECK(counter("replay_hits") - hits >= rounds * calls_in_a_round);
    CHECK_EQ(counter("replay_misses") - misses, 0);
    CHECK_EQ(lists, 0);
}

// Sixteen kernels, whose input changes on every call, so that a stale result shows.
struct Chain {
    void call(Buffer<uint16_t> &into, uint16_t step) {
        input.for_each_value([](uint16_t &value) { value += 257; });
        input.set_host_dirty();
        OK(chain_cpu(input, step, wanted));
        OK(chain(input, step, into));
        CHECK_VALUES(same(into, wanted));
    }

    Buffer<uint16_t> input = noise<uint16_t>(1, 32, 16), output{32, 16}, wanted{32, 16};
};

// One kernel, likewise.
struct Brighten {
    void call(Buffer<uint8_t> &into, int amount, void *context = nullptr) {
        input.for_each_value([](uint8_t &value) { value += 3; });
        input.set_host_dirty();
        OK(brighten_context(context, input, amount, into));
        OK(into.copy_to_host(context));
        CHECK_VALUES(brightened(into, input, amount));
    }

    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 16), output{64, 16};
};

}  // namespace

TEST(replay_makes_sixteen_kernels_one_submission, "both_fronts") {
    release();
    Chain frames;
    check_replayed(replays(), 1, [&] { frames.call(frames.output, 7); });
    const halide_ze_stats_t before = stats();
    OK(chain(frames.input, 7, frames.output));
    OK(frames.output.device_sync());
    for (int call = 0; call < rounds_to_warm; call++) {
        const int64_t batches = GROWTH(batches_submitted, OK(chain(frames.input, 7, frames.output)); OK(frames.output.device_sync()));
        CHECK(batches <= 1 || call < rounds_to_warm - 1 || !replays());
    }
    // A replayed launch counts like any other.
    CHECK_EQ(stats().launches - before.launches, 16 * (rounds_to_warm + 1));
    CHECK_VALUES(same(frames.output, frames.wanted));
}

// Linked, each call is one submission, apart from those that a stage on the host waits for.
TEST(replay_makes_a_call_with_host_loops_as_few_submissions, "both_fronts") {
    struct Case {
        int (*gpu)(halide_buffer_t *, halide_buffer_t *), (*cpu)(halide_buffer_t *, halide_buffer_t *);
        int linked, most_preloaded;
    };
    const Case cases[] = {{inner_loop, inner_loop_cpu, 1, 1}, {outer_loop, outer_loop_cpu, 1, 2}, {alternate, alternate_cpu, 8, 9}};
    for (const Case &each : cases) {
        release();
        Buffer<uint8_t> input = noise<uint8_t>(1, 64, 32), output(64, 32), wanted(64, 32);
        OK(each.cpu(input, wanted));
        int64_t batches = 0;
        check_replayed(replays(), 1, [&] {
            input.set_host_dirty();
            batches = GROWTH(batches_submitted, OK(each.gpu(input, output)));
            CHECK_VALUES(same(output, wanted));
        });
        CHECK((batches >= each.linked && batches <= (on_cl_front() ? each.most_preloaded : each.linked)) || !replays());
    }
}

TEST(replay_is_off_when_the_setting_says_so, "both_fronts HL_ZE_REPLAY=0") {
    Chain frames;
    for (int call = 0; call < rounds_to_warm; call++) frames.call(frames.output, 7);
    CHECK_EQ(counter("replay_hits"), 0);
}

TEST(replay_follows_outputs_that_rotate, "both_fronts") {
    for (int count : {3, 7}) {
        release();
        Chain frames;
        std::vector<Buffer<uint16_t>> outputs;
        for (int i = 0; i < count; i++) outputs.emplace_back(32, 16);
        check_replayed(replays(), count, [&] { for (Buffer<uint16_t> &output : outputs) frames.call(output, 7); });
    }
}

TEST(replay_never_reuses_an_old_scalar_or_shape, "both_fronts") {
    release();
    Brighten frames;
    OK(frames.output.device_malloc(gpu()));
    const int64_t hits = counter("replay_hits");
    std::mt19937 random(1);
    // Few choices, so that calls which differ in one argument, in their grid or in an offset all recur.
    for (int call = 0; call < 120; call++) {
        Buffer<uint8_t> window = frames.output.cropped(0, random() % 2 * 16, 16 + random() % 2 * 32);
        frames.call(window, random() % 2);
    }
    CHECK(counter("replay_hits") > hits || !replays());
}

TEST(replay_keeps_a_bounded_number_of_lists, "both_fronts HL_ZE_SUBMIT=batched") {
    Buffer<uint8_t> counter_byte(1);
    counter_byte.fill(0);
    OK(counter_byte.copy_to_device(gpu()));
    Kernel add(add_source);
    int64_t sum = 0;
    const auto run = [&](int first, int last, int repeats) {
        for (int scalar = first; scalar < last; scalar++) {
            for (int i = 0; i < repeats; i++, sum += scalar) {
                OK(add.run(counter_byte, scalar));
                OK(counter_byte.device_sync());
            }
        }
    };
    // Values that never recur need next to no lists, and ones that do a bounded number.
    run(0, 300, 1);
    CHECK(stats().lists_created < 20);
    run(300, 600, 4);
    const size_t objects = live_objects();
    run(600, 900, 4);
    CHECK(counter("replay_hits") > 0 && live_objects() <= objects + 10);
    OK(counter_byte.copy_to_host());
    CHECK_EQ(counter_byte(0), sum % 256);
}

// The strict bridge reports a list that is executed while it is in flight.
TEST(replay_queues_one_call_behind_itself, "both_fronts") {
    release();
    Buffer<uint8_t> counters(64);
    counters.fill(0);
    OK(counters.copy_to_device(gpu()));
    Kernel add(add_source);
    for (int call = 1; call <= 200; call++) {
        OK(add.run(counters, 1, 64));
        if (call % 40 < 4) OK(counters.device_sync());
    }
    OK(counters.copy_to_host());
    CHECK_VALUES(counters.all_equal(200));
}

// The strict bridge reports a list that names a dead object, also if its address is in use again.
TEST(replay_ends_with_whatever_a_list_names, "both_fronts") {
    release();
    Brighten frames;
    const std::function<void()> endings[] = {
        [&] {
            OK(frames.output.device_free());
            OK(halide_reuse_device_allocations(nullptr, false));
            OK(halide_reuse_device_allocations(nullptr, true));
        },
        release,
    };
    for (const auto &end : endings) {
        check_replayed(replays(), 1, [&] { frames.call(frames.output, 1); });
        end();
    }
    check_replayed(replays(), 1, [&] { frames.call(frames.output, 1); });
}

TEST(replay_leaves_nothing_after_a_release, "both_fronts HL_ZE_SUBMIT=batched") {
    {
        Buffer<uint8_t> input = noise<uint8_t>(1, 33, 9);
        Buffer<int32_t> got(33, 9), wanted(33, 9);
        OK(textures2_cpu(input, wanted));
        check_replayed(replays() && !on_cl_front(), 1, [&] {
            OK(textures2(input, got));
            CHECK(same(got, wanted));
        });
    }
    CHECK(counter("replay_hits") > 0);
    release();
    CHECK_EQ(live_objects(), 0);
}

TEST(replay_holds_with_host_stages_between_kernels, "both_fronts") {
    release();
    Buffer<uint8_t> output(64, 16), wanted(64, 16);
    const int64_t hits = counter("replay_hits");
    for (int call = 0; call < rounds_to_warm; call++) {
        Buffer<uint8_t> input = noise<uint8_t>(call, 64, 16);
        OK(alternate_cpu(input, wanted));
        OK(alternate(input, output));
        CHECK_VALUES(same(output, wanted));
    }
    CHECK(counter("replay_hits") > hits || !replays());
}

TEST(replay_holds_on_threads_that_share_an_input, "both_fronts") {
    release();
    Buffer<uint16_t> input = noise<uint16_t>(1, 32, 16);
    OK(input.copy_to_device(gpu()));
    const int64_t hits = counter("replay_hits");
    in_threads(4, [&](int thread) {
        Buffer<uint16_t> output(32, 16), wanted(32, 16);
        OK(chain_cpu(input, thread, wanted));
        for (int call = 0; call < rounds_to_warm; call++) {
            output.fill(0);
            OK(chain(input, thread, output));
            CHECK_VALUES(same(output, wanted));
        }
    });
    CHECK(counter("replay_hits") > hits || !replays());
}

TEST(replay_keeps_the_order_between_streams) {
    release();
    BoundStream first, second;
    Brighten frames;
    Buffer<uint8_t> between(64, 16);
    const int64_t hits = counter("replay_hits");
    for (int call = 0; call < rounds_to_warm; call++) {
        frames.input.fill(call);
        OK(brighten_context(&first, frames.input, 1, between));
        OK(brighten_context(&second, between, 2, frames.output));
        // This overwrites what the other stream has yet to read.
        OK(brighten_context(&first, frames.input, 100, between));
        CHECK_VALUES(brightened(frames.output, frames.input, 3));
        OK(halide_ze_stream_sync(nullptr, first.stream));
    }
    CHECK(counter("replay_hits") > hits || !replays());
    check_replayed(replays(), 1, [&] { frames.call(frames.output, 1, &second); });
}

// The application frees memory that a kept list names, and gets the same address again.
TEST(replay_holds_with_wrapped_memory) {
    Client owner;
    const halide_ze_native_t context_only{nullptr, owner.device, owner.context, nullptr, false};
    halide_ze_stream_t stream;
    OK(halide_ze_stream_adopt(nullptr, &context_only, &stream));
    OK(halide_ze_bind_stream(&owner, stream));
    for (int round = 0; round < 3; round++) {
        Client lender(owner.context);
        Brighten frames;
        OK(halide_ze_wrap_pointer(&owner, frames.output, lender.on_device));
        check_replayed(replays(), 1, [&] { frames.call(frames.output, 1, &owner); });
        OK(halide_device_detach_native(&owner, frames.output));
    }
    OK(halide_ze_stream_sync(nullptr, stream));
    OK(halide_ze_unbind(&owner));
    OK(halide_ze_stream_destroy(nullptr, stream));
}

TEST(replay_starts_afresh_after_a_lost_device, "both_fronts HL_ZE_SUBMIT=batched") {
    Chain frames;
    check_replayed(replays(), 1, [&] { frames.call(frames.output, 7); });
    fail_after(0, ZE_RESULT_ERROR_DEVICE_LOST);
    frames.input.set_host_dirty();
    CHECK(chain(frames.input, 7, frames.output) != 0 || frames.output.copy_to_host() != 0);
    CHECK(!take_errors().empty());
    release();
    check_replayed(replays(), 1, [&] { frames.call(frames.output, 7); });
}
