/* A correct Level Zero client. Each case checks the bridge's answers, and prints what it cannot judge. */
#include "client.h"

#include <dlfcn.h>
#include <unistd.h>

static void ordered_by_an_event(void) {
    host[0] = 7;
    OK(copy(lists[0], a, host, BYTES));
    OK(zeCommandListAppendBarrier(lists[0], event, 0, NULL));
    OK(zeCommandListAppendMemoryCopy(lists[1], b, a, BYTES, NULL, 1, &event));
    OK(zeEventHostSynchronize(event, UINT64_MAX));
    host[0]++;
    puts("no rule is broken");
}

/* Each launch keeps the arguments of its own append, however the kernel is used afterwards. */
static void replay(ze_command_list_flags_t flags) {
    OK(copy(lists[0], a, host, BYTES));
    OK(finish(lists[0]));
    ze_command_list_handle_t list = new_regular_list(flags);
    OK(launch_add(list, a, 0, 1));
    if (!flags) OK(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    OK(launch_add(list, a, 1, 3));
    for (int i = 0; i < 10; i++) {
        execute_and_wait(list);
        OK(launch_add(lists[0], a, 2, 5));
        OK(finish(lists[0]));
    }
    OK(copy(lists[0], host, a, BYTES));
    OK(finish(lists[0]));
    printf("%d %d %d\n", host[0], host[1], host[2]);
}

static void replay_with_barriers(void) { replay(0); }

static void replay_in_order(void) { replay(1 << 3); }

static void texture_read_in_the_next_list(void) {
    ze_image_handle_t image = new_image();
    ze_command_list_handle_t writer = new_regular_list(0);
    ze_command_list_handle_t reader = new_regular_list(0);
    OK(launch_write(writer, image));
    execute_and_wait(writer);
    OK(launch_read(reader, image, a));
    execute_and_wait(reader);
    OK(copy(lists[0], host, a, 1));
    OK(finish(lists[0]));
    printf("%d\n", host[0]);
}

static void through_the_copy_engine(void) {
    static char back[BYTES];
    ze_command_list_handle_t list = new_immediate_list(COPY_ENGINE);
    memset(host, 1, BYTES);
    OK(copy(lists[0], a, host, BYTES));
    OK(finish(lists[0]));
    OK(copy(list, back, a, BYTES));
    OK(finish(list));
    printf("%zu bytes\n", strnlen(back, BYTES));
}

/* The bridge makes a small copy at once on an idle list. One that has to wait must not be. */
static void small_copy_behind_an_event(void) {
    static char back[BYTES];
    OK(copy(lists[1], a, host, BYTES));
    OK(finish(lists[1]));
    OK(zeCommandListAppendWaitOnEvents(lists[1], 1, &event));
    OK(copy(lists[1], back, a, BYTES));
    OK(launch_add(lists[0], a, 0, 9));
    OK(zeCommandListAppendBarrier(lists[0], event, 0, NULL));
    for (int i = 0; i < 10000 && !*(volatile char *)back; i++) usleep(1000);
    printf("%d\n", back[0]);
}

static void kernel_properties(void) {
    ze_kernel_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
    OK(zeKernelGetProperties(add, &properties));
    const uint32_t largest = properties.maxSubgroupSize * properties.maxNumSubgroups;
    OK(zeKernelSetGroupSize(add, largest, 1, 1));
    CHECK(zeKernelSetGroupSize(add, largest, 2, 1) == ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
    printf("%u arguments, groups of %u, %u spilled\n", properties.numKernelArgs, largest, properties.spillMemSize);
}

/* For Intel's GPU driver, or the bridge on Intel's OpenCL, which have to print the same. */
static void identity(void) {
    ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    OK(zeDeviceGetProperties(device, &properties));
    CHECK(properties.vendorId == 0x8086 && properties.deviceId != 0);
    printf("PCI id %04x, UUID ", properties.deviceId);
    for (int i = 0; i < ZE_MAX_DEVICE_UUID_SIZE; i++) printf("%02x", properties.uuid.id[i]);
    puts("");
}

/* Fills a device of 1 MiB twice over. */
static void full_device(void) {
    const ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    for (int round = 0; round < 2; round++) {
        void *held[256];
        int count = 0;
        while (count < 256 && zeMemAllocDevice(context, &desc, BYTES, 0, device, &held[count]) == 0) count++;
        printf("%d fit\n", count);
        while (count > 0) OK(zeMemFree(context, held[--count]));
    }
}

static void memory_that_stays_out(void) {
    int64_t (*fail_from)(int64_t, uint32_t) =
        dlsym(dlopen(getenv("ZE_ENABLE_ALT_DRIVERS"), RTLD_NOW), "halide_ze_bridge_fail_from");
    const ze_result_t out_of_memory = ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    CHECK(fail_from);
    fail_from(1, out_of_memory);
    OK(zeCommandListAppendBarrier(lists[0], event, 0, NULL));
    for (int i = 0; i < 3; i++) CHECK(copy(lists[0], a, host, BYTES) == out_of_memory);
    OK(zeEventHostSynchronize(event, UINT64_MAX));
    OK(zeMemFree(context, b));
    CHECK(fail_from(-1, 0) < 0);
    OK(copy(lists[0], a, host, BYTES));
    puts("recovered");
}

#define CASE(name) {#name, name}

int main(int argc, char **argv) {
    static const Case cases[] = {
        CASE(ordered_by_an_event), CASE(replay_with_barriers), CASE(replay_in_order), CASE(kernel_properties),
        CASE(identity), CASE(full_device), CASE(memory_that_stays_out), CASE(texture_read_in_the_next_list),
        CASE(through_the_copy_engine), CASE(small_copy_behind_an_event),
    };
    run_case(cases, sizeof cases / sizeof *cases, argc, argv);
}
