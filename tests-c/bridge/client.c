#include "client.h"

ze_device_handle_t device;
ze_context_handle_t context;
ze_command_list_handle_t lists[2];
ze_command_queue_handle_t queue;
ze_fence_handle_t fence;
ze_event_handle_t event;
ze_module_handle_t module;
ze_kernel_handle_t add;
static ze_kernel_handle_t read_texel, write_texel;
char *a, *b, host[BYTES];

static const uint8_t source[] =
    "kernel void add(global char *bytes, int at, char amount) { bytes[at] += amount; }\n"
    "kernel void read_texel(read_only image2d_t image, global char *byte) {\n"
    "    *byte = read_imageui(image, (int2)(0, 0)).x;\n"
    "}\n"
    "kernel void write_texel(write_only image2d_t image) { write_imageui(image, (int2)(0, 0), (uint4)(1)); }\n";

char *allocate(size_t bytes) {
    /* An old pose knows the experimental form of this descriptor, and a new one the standard form. */
    const ze_relaxed_allocation_limits_exp_desc_t experimental = {0x20001, NULL, 1};
    const ze_relaxed_allocation_limits_exp_desc_t relaxed = {0x10016, &experimental, 1};
    const ze_device_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, bytes >> 32 ? &relaxed : NULL, 0, 0};
    void *memory;
    OK(zeMemAllocDevice(context, &desc, bytes, 0, device, &memory));
    return memory;
}

ze_image_handle_t new_image(void) {
    const ze_image_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_IMAGE_DESC, .type = ZE_IMAGE_TYPE_2D, .width = 4, .height = 4};
    ze_image_handle_t image;
    OK(zeImageCreate(context, device, &desc, &image));
    return image;
}

ze_command_list_handle_t new_immediate_list(uint32_t ordinal) {
    const ze_command_queue_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, .ordinal = ordinal};
    ze_command_list_handle_t list;
    OK(zeCommandListCreateImmediate(context, device, &desc, &list));
    return list;
}

ze_command_list_handle_t new_regular_list(ze_command_list_flags_t flags) {
    const ze_command_list_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, .flags = flags};
    ze_command_list_handle_t list;
    OK(zeCommandListCreate(context, device, &desc, &list));
    return list;
}

static ze_result_t launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel) {
    return zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){1, 1, 1}, NULL, 0, NULL);
}

ze_result_t launch_add(ze_command_list_handle_t list, char *bytes, int at, char amount) {
    OK(zeKernelSetArgumentValue(add, 0, sizeof bytes, &bytes));
    OK(zeKernelSetArgumentValue(add, 1, sizeof at, &at));
    OK(zeKernelSetArgumentValue(add, 2, sizeof amount, &amount));
    return launch(list, add);
}

ze_result_t launch_write(ze_command_list_handle_t list, ze_image_handle_t image) {
    OK(zeKernelSetArgumentValue(write_texel, 0, sizeof image, &image));
    return launch(list, write_texel);
}

ze_result_t launch_read(ze_command_list_handle_t list, ze_image_handle_t image, char *byte) {
    OK(zeKernelSetArgumentValue(read_texel, 0, sizeof image, &image));
    OK(zeKernelSetArgumentValue(read_texel, 1, sizeof byte, &byte));
    return launch(list, read_texel);
}

ze_result_t copy(ze_command_list_handle_t list, void *to, const void *from, size_t bytes) {
    return zeCommandListAppendMemoryCopy(list, to, from, bytes, NULL, 0, NULL);
}

void execute_and_wait(ze_command_list_handle_t list) {
    OK(zeCommandListClose(list));
    OK(zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
    OK(zeFenceHostSynchronize(fence, UINT64_MAX));
    OK(zeFenceReset(fence));
}

ze_result_t finish(ze_command_list_handle_t list) {
    OK(zeCommandListAppendBarrier(list, event, 0, NULL));
    const ze_result_t waited = zeEventHostSynchronize(event, UINT64_MAX);
    OK(zeEventHostReset(event));
    return waited;
}

static ze_kernel_handle_t new_kernel(const char *name) {
    ze_kernel_handle_t kernel;
    OK(zeKernelCreate(module, &(ze_kernel_desc_t){ZE_STRUCTURE_TYPE_KERNEL_DESC, NULL, 0, name}, &kernel));
    return kernel;
}

static void set_up(void) {
    ze_driver_handle_t driver;
    uint32_t one = 1;
    OK(zeInit(0));
    OK(zeDriverGet(&one, &driver));
    OK(zeDeviceGet(driver, &one, &device));
    OK(zeContextCreate(driver, &(ze_context_desc_t){.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &context));

    for (int i = 0; i < 2; i++) lists[i] = new_immediate_list(COMPUTE);
    OK(zeCommandQueueCreate(context, device, &(ze_command_queue_desc_t){.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC}, &queue));
    OK(zeFenceCreate(queue, &(ze_fence_desc_t){.stype = ZE_STRUCTURE_TYPE_FENCE_DESC}, &fence));
    ze_event_pool_handle_t pool;
    OK(zeEventPoolCreate(context, &(ze_event_pool_desc_t){ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, NULL, 1, 1}, 1, &device, &pool));
    OK(zeEventCreate(pool, &(ze_event_desc_t){.stype = ZE_STRUCTURE_TYPE_EVENT_DESC}, &event));
    a = allocate(BYTES);
    b = allocate(BYTES);

    const ze_module_format_t opencl_c = 3;
    const ze_module_desc_t text = {ZE_STRUCTURE_TYPE_MODULE_DESC, NULL, opencl_c, sizeof source, source, "", NULL};
    /* Intel's older drivers take no source, and serve only the cases without a kernel. */
    if (zeModuleCreate(context, device, &text, &module, NULL) != ZE_RESULT_SUCCESS) return;
    add = new_kernel("add");
    read_texel = new_kernel("read_texel");
    write_texel = new_kernel("write_texel");
}

void run_case(const Case *cases, size_t count, int argc, char **argv) {
    for (size_t i = 0; i < count && argc == 2; i++) {
        if (strcmp(cases[i].name, argv[1]) != 0) continue;
        set_up();
        cases[i].run();
        fflush(stdout);
        /* Work may still be queued, on memory that has gone. */
        _Exit(0);
    }
    fputs("name one case\n", stderr);
    _Exit(2);
}
