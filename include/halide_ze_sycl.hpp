// Runs Halide pipelines beside a sycl::queue: in its context, on its USM memory, ordered by its events.
// It needs Intel's SYCL runtime on its Level Zero back end, and links with -lsycl -lze_loader.
#ifndef HALIDE_ZE_SYCL_HPP
#define HALIDE_ZE_SYCL_HPP

#include <level_zero/ze_api.h>
#include <sycl/ext/oneapi/backend/level_zero.hpp>
#include <sycl/sycl.hpp>

#include <halide_ze.hpp>

#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>

namespace halide_ze {

namespace detail {

constexpr sycl::backend level_zero = sycl::backend::ext_oneapi_level_zero;

template<typename Object>
auto native(const Object &object) {
    if (object.get_backend() != level_zero) {
        throw sycl::exception(sycl::errc::backend_mismatch,
                              "halide-ze needs a queue on Level Zero; set ONEAPI_DEVICE_SELECTOR=level_zero:*");
    }
    return sycl::get_native<level_zero>(object);
}

inline bool has_ended(const sycl::event &event) {
    return event.get_info<sycl::info::event::command_execution_status>() == sycl::info::event_command_status::complete;
}

// A Level Zero event that the host can see, in a pool of its own.
class NativeEvent {
public:
    explicit NativeEvent(ze_context_handle_t context) {
        const ze_event_pool_desc_t pool_desc{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr, ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1};
        ze_event_pool_handle_t pool;
        require("zeEventPoolCreate", zeEventPoolCreate(context, &pool_desc, 0, nullptr, &pool));
        pool_.reset(pool);

        const ze_event_desc_t event_desc{ZE_STRUCTURE_TYPE_EVENT_DESC, nullptr, 0, ZE_EVENT_SCOPE_FLAG_HOST, 0};
        ze_event_handle_t event;
        require("zeEventCreate", zeEventCreate(pool, &event_desc, &event));
        event_.reset(event);
    }

    ze_event_handle_t get() const { return event_.get(); }

    void reset() { require("zeEventHostReset", zeEventHostReset(get())); }

private:
    static void require(const char *call, ze_result_t result) {
        if (result != ZE_RESULT_SUCCESS) {
            throw sycl::exception(sycl::errc::runtime, std::string(call) + " returned " + std::to_string(result));
        }
    }

    std::unique_ptr<_ze_event_pool_handle_t, decltype(&zeEventPoolDestroy)> pool_{nullptr, zeEventPoolDestroy};
    std::unique_ptr<_ze_event_handle_t, decltype(&zeEventDestroy)> event_{nullptr, zeEventDestroy};
};

}  // namespace detail

// A stream in a queue's context. It has a command list of its own and meets the queue only through
// events, so the queue may be in order or not, with an immediate list or a command queue behind it, and
// other threads may go on using it. Its end waits for its work.
class SyclStream {
public:
    explicit SyclStream(const sycl::queue &queue)
        : meeting_(queue.is_in_order() ? queue : side_queue(queue)), stream_(adopt(queue)) {}

    SyclStream(const SyclStream &) = delete;
    SyclStream &operator=(const SyclStream &) = delete;

    ~SyclStream() {
        halide_ze_stream_sync(nullptr, stream_.handle());
        for (Submission &submission : submissions_) {
            if (submission.done) submission.done->wait();
        }
    }

    // For the functions of halide_ze.hpp, such as Binding and make_frame.
    const Stream &stream() const { return stream_; }

    // A Buffer over device, host or shared USM memory of the queue's context, with no copy. The shape is
    // a list of extents or a Buffer, as for halide_ze::wrap.
    template<typename T>
    Halide::Runtime::Buffer<T> wrap(T *usm, const std::vector<int> &extents) const {
        return halide_ze::wrap(usm, extents, stream_.user_context());
    }

    template<typename T, int Dims, int Storage>
    auto wrap(const void *usm, const Halide::Runtime::Buffer<T, Dims, Storage> &shape) const {
        return halide_ze::wrap(usm, shape, stream_.user_context());
    }

    // Calls `pipelines(user_context)`, which passes that pointer to its pipelines and returns their
    // code. Their kernels start after the events, and the result completes after those kernels. With
    // an in-order queue they also keep their place among its commands, with no event named.
    //
    // The host waits only if one of those events or commands is still held up by a host task.
    template<typename Pipelines>
    sycl::event submit(const std::vector<sycl::event> &after, Pipelines &&pipelines) {
        const std::lock_guard<std::mutex> one_at_a_time(mutex_);
        void *const user_context = stream_.user_context();
        Submission &submission = begin_submission();

        // A barrier gives any mix of events, from any queue, one Level Zero event of this context.
        if (!after.empty()) meeting_.ext_oneapi_submit_barrier(after);
        submission.gate = meeting_.ext_oneapi_submit_barrier();
        // SYCL keeps back a command that follows a host task, and until then it has no native event.
        // Only such a barrier, in an in-order queue, lists events that it waits for.
        if (submission.gate->get_wait_list().empty()) {
            detail::check("halide_ze_wait_event", halide_ze_wait_event(user_context, nullptr, detail::native(*submission.gate)));
        } else {
            submission.gate->wait();
        }

        detail::check("the pipeline", std::forward<Pipelines>(pipelines)(user_context));

        detail::check("halide_ze_signal_event", halide_ze_signal_event(user_context, nullptr, submission.signal.get()));
        const sycl::event signal = sycl::make_event<detail::level_zero>(
            {submission.signal.get(), sycl::ext::oneapi::level_zero::ownership::keep}, meeting_.get_context());
        // The caller may keep its event for ever, so it gets one of SYCL's own, and ours can be used again.
        submission.done = meeting_.ext_oneapi_submit_barrier({signal});
        return *submission.done;
    }

    template<typename Pipelines>
    sycl::event submit(Pipelines &&pipelines) {
        return submit({}, std::forward<Pipelines>(pipelines));
    }

private:
    // The events that the device may still be using for one call of submit.
    struct Submission {
        detail::NativeEvent signal;
        // Held so that SYCL does not reset the event while our list waits for it.
        std::optional<sycl::event> gate;
        // Empty if the call has failed. A later call's end then stands for its end too.
        std::optional<sycl::event> done;
    };

    // A barrier holds up all later commands of its queue, which an out-of-order queue's owner does not expect.
    static sycl::queue side_queue(const sycl::queue &queue) {
        return {queue.get_context(), queue.get_device(), sycl::property::queue::in_order()};
    }

    static Stream adopt(const sycl::queue &queue) {
        return {detail::native(queue.get_device()), detail::native(queue.get_context())};
    }

    // Drops the oldest submissions as far as they have ended, and adds one.
    Submission &begin_submission() {
        std::optional<detail::NativeEvent> spare;
        const auto succeeded = [](const Submission &submission) { return submission.done.has_value(); };
        for (;;) {
            const auto oldest = std::find_if(submissions_.begin(), submissions_.end(), succeeded);
            if (oldest == submissions_.end() || !detail::has_ended(*oldest->done)) break;
            spare = std::move(oldest->signal);
            submissions_.erase(submissions_.begin(), oldest + 1);
        }
        if (spare) {
            spare->reset();
        } else {
            spare.emplace(detail::native(meeting_.get_context()));
        }
        return submissions_.emplace_back(Submission{std::move(*spare), {}, {}});
    }

    // The in-order queue on which SYCL's events and ours meet. It keeps the context alive, so it ends last.
    sycl::queue meeting_;
    std::deque<Submission> submissions_;
    Stream stream_;
    std::mutex mutex_;
};

}  // namespace halide_ze

#endif
