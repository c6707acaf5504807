// The floor under the counted workloads: the same number of commands, through bare Level Zero, in the
// cheapest way that is known. It is for Intel's current driver, which takes OpenCL C as a module.
#include "workload.h"

#include <level_zero/ze_api.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#define OK(call) ((call) == ZE_RESULT_SUCCESS ? (void)0 : (std::fputs("failed: " #call "\n", stderr), std::exit(1)))

namespace {

Counts counts;

template<typename Descriptor>
Descriptor described(ze_structure_type_t type) {
    Descriptor descriptor{};
    descriptor.stype = type;
    return descriptor;
}

// What all workloads share. Like their own objects, it lasts as long as the process.
struct Gpu {
    Gpu() {
        ze_driver_handle_t driver;
        uint32_t one = 1;
        OK(zeInit(ZE_INIT_FLAG_GPU_ONLY));
        OK(zeDriverGet(&one, &driver));
        OK(zeDeviceGet(driver, &one, &device));
        const auto context_desc = described<ze_context_desc_t>(ZE_STRUCTURE_TYPE_CONTEXT_DESC);
        OK(zeContextCreate(driver, &context_desc, &context));

        static const uint8_t source[] = "kernel void k(global const ushort *in, global ushort *out) {"
                                        " out[get_global_id(0)] = in[get_global_id(0)] * 3; }";
        const auto opencl_c = static_cast<ze_module_format_t>(3);
        const ze_module_desc_t text{ZE_STRUCTURE_TYPE_MODULE_DESC, nullptr, opencl_c, sizeof source, source, "", nullptr};
        ze_module_handle_t module;
        OK(zeModuleCreate(context, device, &text, &module, nullptr));
        const ze_kernel_desc_t name{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, "k"};
        OK(zeKernelCreate(module, &name, &kernel));
        OK(zeKernelSetGroupSize(kernel, 16, 8, 1));
        queue_desc.mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
    }

    void *device_memory(size_t bytes) const {
        const auto desc = described<ze_device_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
        void *memory;
        OK(zeMemAllocDevice(context, &desc, bytes, 0, device, &memory));
        return memory;
    }

    void *pinned_memory(size_t bytes) const {
        const auto desc = described<ze_host_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
        void *memory;
        OK(zeMemAllocHost(context, &desc, bytes, 0, &memory));
        return memory;
    }

    void set_arguments(void *input, void *output) const {
        OK(zeKernelSetArgumentValue(kernel, 0, sizeof input, &input));
        OK(zeKernelSetArgumentValue(kernel, 1, sizeof output, &output));
    }

    void launch(ze_command_list_handle_t list) const {
        const ze_group_count_t groups{1, 1, 1};
        OK(zeCommandListAppendLaunchKernel(list, kernel, &groups, nullptr, 0, nullptr));
    }

    ze_device_handle_t device;
    ze_context_handle_t context;
    ze_kernel_handle_t kernel;
    ze_command_queue_desc_t queue_desc = described<ze_command_queue_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
};

const Gpu &gpu() {
    static const Gpu only;
    return only;
}

struct Shape {
    int kernels;
    // Up before the kernels and down after them, between pinned and device memory.
    size_t transfer_bytes;
    bool waits;
    // Its arguments change, so the list cannot be kept.
    bool recorded_afresh;
};

// One regular list for each call. The simulation ends a list at once, so one is enough without waits too.
class ExecutedList : public Workload {
public:
    explicit ExecutedList(Shape shape) : shape(shape) {
        OK(zeCommandQueueCreate(gpu().context, gpu().device, &gpu().queue_desc, &queue));
        const auto desc = described<ze_command_list_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
        OK(zeCommandListCreate(gpu().context, gpu().device, &desc, &list));
        const size_t bytes = std::max<size_t>(shape.transfer_bytes, 256 * 256 * 2);
        for (void *&stage : stages) stage = gpu().device_memory(bytes);
        host = gpu().pinned_memory(bytes);
        record();
    }

    void run(int calls) override {
        for (int i = 0; i < calls; i++) {
            if (shape.recorded_afresh) record();
            OK(zeCommandQueueExecuteCommandLists(queue, 1, &list, nullptr));
            if (shape.waits) OK(zeCommandQueueSynchronize(queue, UINT64_MAX));
            counts.waits += shape.waits;
            counts.bytes_copied += 2 * shape.transfer_bytes;
        }
    }

    // The floor computes no picture.
    bool is_right() override { return false; }

private:
    void record() {
        OK(zeCommandListReset(list));
        copy(stages[0], host);
        for (int i = 0; i < shape.kernels; i++) {
            gpu().set_arguments(stages[i % 2], stages[(i + 1) % 2]);
            gpu().launch(list);
            OK(zeCommandListAppendBarrier(list, nullptr, 0, nullptr));
        }
        copy(host, stages[shape.kernels % 2]);
        OK(zeCommandListClose(list));
    }

    void copy(void *to, const void *from) {
        if (shape.transfer_bytes == 0) return;
        OK(zeCommandListAppendMemoryCopy(list, to, from, shape.transfer_bytes, nullptr, 0, nullptr));
        OK(zeCommandListAppendBarrier(list, nullptr, 0, nullptr));
    }

    Shape shape;
    ze_command_queue_handle_t queue;
    ze_command_list_handle_t list;
    void *stages[2];
    void *host;
};

Shape kept(int kernels, size_t transfer_bytes = 0) { return {kernels, transfer_bytes, true, false}; }

}  // namespace

std::unique_ptr<Workload> make_workload(const std::string &name) {
    constexpr size_t frame = 1920 * 1080 * 2;
    const Shape queued{1, 0, false, false};
    const Shape changing{16, 0, true, true};
    const std::map<std::string, Shape> shapes = {
        {"tiny", queued},
        {"tiny_round_trip", kept(1, 16 * 8 * 2)},
        {"chain_synced", kept(16)},
        {"chain_rotating", kept(16)},
        {"chain_panning", changing},
        {"pyramid_resident", kept(15)},
        {"pyramid_moving", kept(15, frame)},
        {"camera_resident", kept(6)},
        {"camera_moving", kept(6, frame)},
        {"camera_allocator", kept(6)},
    };
    return std::make_unique<ExecutedList>(shapes.at(name));
}

Counts driver_counts() { return counts; }
