/* A Level Zero client that breaks the rule that its argument names, for the strict bridge to report. */
#include "client.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

static void upload(void) { OK(copy(lists[0], a, host, BYTES)); }

static void unordered(void) {
    upload();
    copy(lists[0], b, a, BYTES);
}

static void other_stream(void) {
    upload();
    copy(lists[1], a, b, BYTES);
}

static void freed(void) {
    upload();
    zeMemFree(context, a);
}

static void host_memory(void) {
    upload();
    host[0]++;
    finish(lists[0]);
}

static void outside(void) { copy(lists[0], b + 1, host, BYTES); }

static void *set_argument(void *value) {
    zeKernelSetArgumentValue(add, 0, sizeof value, &value);
    return NULL;
}

static void dead_handle(void) {
    OK(zeKernelDestroy(add));
    set_argument(b);
}

static void event_reset(void) {
    OK(zeCommandListAppendBarrier(lists[0], event, 0, NULL));
    zeEventHostReset(event);
}

static void shared_kernel(void) {
    pthread_t thread;
    set_argument(a);
    CHECK(pthread_create(&thread, NULL, set_argument, b) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

static void *append_until_refused(void *unused) {
    static atomic_bool refused;
    for (int i = 0; i < 20000000 && !refused; i++) {
        if (zeCommandListAppendBarrier(lists[0], NULL, 0, NULL) != 0) refused = 1;
    }
    return unused;
}

static void shared_list(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, append_until_refused, NULL) == 0);
    append_until_refused(NULL);
    CHECK(pthread_join(thread, NULL) == 0);
}

/* Lists that are kept, and executed again. */

static void execute(ze_command_list_handle_t list) { zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL); }

/* A list that copies a to b, which the host has not waited for. */
static ze_command_list_handle_t in_flight(void) {
    ze_command_list_handle_t list = new_regular_list(0);
    OK(copy(list, b, a, BYTES));
    OK(zeCommandListClose(list));
    OK(zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
    return list;
}

static void executed_in_flight(void) { execute(in_flight()); }

static void reset_in_flight(void) { zeCommandListReset(in_flight()); }

static void destroyed_in_flight(void) { zeCommandListDestroy(in_flight()); }

static void fence_in_flight(void) {
    ze_command_list_handle_t empty = new_regular_list(0);
    OK(zeCommandListClose(empty));
    in_flight();
    zeCommandQueueExecuteCommandLists(queue, 1, &empty, fence);
}

static void unordered_lists(void) {
    ze_command_list_handle_t second = new_regular_list(0);
    OK(copy(second, host, b, BYTES));
    OK(zeCommandListClose(second));
    in_flight();
    execute(second);
}

/* A list that launches `add` on `bytes`, and has run once. */
static ze_command_list_handle_t kept_launch(char *bytes) {
    ze_command_list_handle_t list = new_regular_list(0);
    OK(launch_add(list, bytes, 0, 1));
    execute_and_wait(list);
    return list;
}

static void dead_argument(void) {
    ze_command_list_handle_t list = kept_launch(a);
    OK(zeMemFree(context, a));
    execute(list);
}

static void dead_copy_source(void) {
    ze_command_list_handle_t list = in_flight();
    OK(zeFenceHostSynchronize(fence, UINT64_MAX));
    OK(zeMemFree(context, a));
    execute(list);
}

/* Importing the same pages twice is a sure way to get two allocations at one address. */
static void import(void *pages) {
    const struct {
        uint32_t stype;
        const void *next;
        void *pages;
        uint64_t size;
    } system_memory = {0x20037, NULL, pages, BYTES};
    const ze_host_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, &system_memory, 0};
    void *imported;
    OK(zeMemAllocHost(context, &desc, BYTES, 0, &imported));
    CHECK(imported == pages);
}

static void address_reused(void) {
    void *pages = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    import(pages);
    ze_command_list_handle_t list = kept_launch(pages);
    OK(zeMemFree(context, pages));
    import(pages);
    execute(list);
}

static void dead_kernel(void) {
    ze_command_list_handle_t list = kept_launch(a);
    OK(zeKernelDestroy(add));
    execute(list);
}

static void dead_module(void) {
    ze_command_list_handle_t list = kept_launch(a);
    OK(zeModuleDestroy(module));
    execute(list);
}

static void dead_image(void) {
    ze_image_handle_t image = new_image();
    ze_command_list_handle_t list = new_regular_list(0);
    OK(launch_write(list, image));
    execute_and_wait(list);
    OK(zeImageDestroy(image));
    execute(list);
}

/* A list that signals `event`, and has run once. */
static ze_command_list_handle_t kept_signal(void) {
    ze_command_list_handle_t list = new_regular_list(0);
    OK(zeCommandListAppendBarrier(list, event, 0, NULL));
    execute_and_wait(list);
    return list;
}

static void dead_event(void) {
    ze_command_list_handle_t list = kept_signal();
    OK(zeEventDestroy(event));
    execute(list);
}

static void event_not_reset(void) { execute(kept_signal()); }

/* What the specification allows, and Intel's driver gets wrong. */

static const size_t GIB_4 = (size_t)4 << 30;

static void copy_rows(uint32_t engine, void *to, const void *from, uint32_t width, uint32_t pitch) {
    const ze_copy_region_t rows = {.width = width, .height = 2};
    zeCommandListAppendMemoryCopyRegion(new_immediate_list(engine), to, &rows, pitch, 0, from, &rows, pitch, 0, NULL, 0, NULL);
}

static void wide_blit(void) { copy_rows(COPY_ENGINE, allocate(1 << 20), allocate(1 << 20), 32770, 32770); }

static void blit_pitch(void) { copy_rows(COPY_ENGINE, allocate(1 << 20), allocate(1 << 20), 64, 1 << 18); }

static void far_blit(void) { copy_rows(COPY_ENGINE, a, allocate(GIB_4 + BYTES) + GIB_4, 64, 128); }

static void far_copy(void) { copy(lists[0], a, allocate(GIB_4 + BYTES) + GIB_4, BYTES); }

static void host_gaps(void) { copy_rows(COMPUTE, a, host, 64, 128); }

static void host_memory_replayed(void) {
    ze_command_list_handle_t list = new_regular_list(0);
    OK(copy(list, a, host, BYTES));
    execute_and_wait(list);
    execute(list);
}

static void stale_texture(void) {
    ze_image_handle_t image = new_image();
    OK(launch_write(lists[0], image));
    OK(zeCommandListAppendBarrier(lists[0], NULL, 0, NULL));
    launch_read(lists[0], image, a);
}

#define CASE(name) {#name, name}

int main(int argc, char **argv) {
    static const Case cases[] = {
        CASE(unordered), CASE(other_stream), CASE(freed), CASE(host_memory), CASE(outside),
        CASE(dead_handle), CASE(event_reset), CASE(shared_kernel), CASE(shared_list),
        CASE(executed_in_flight), CASE(reset_in_flight), CASE(destroyed_in_flight), CASE(fence_in_flight),
        CASE(unordered_lists), CASE(dead_argument), CASE(dead_copy_source), CASE(address_reused),
        CASE(dead_kernel), CASE(dead_module), CASE(dead_image), CASE(dead_event), CASE(event_not_reset),
        CASE(wide_blit), CASE(blit_pitch), CASE(far_blit), CASE(far_copy), CASE(host_gaps),
        CASE(host_memory_replayed), CASE(stale_texture),
    };
    run_case(cases, sizeof cases / sizeof *cases, argc, argv);
}
