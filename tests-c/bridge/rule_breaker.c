/* A Level Zero client that breaks the rule that its argument names, for the strict bridge to report. */
#include <level_zero/ze_api.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OK(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "FAILED: %s\n", #call), _Exit(1)))

enum { BYTES = 4096 };

static ze_context_handle_t context;
static ze_command_list_handle_t lists[2];
static ze_kernel_handle_t kernel;
static ze_event_handle_t event;
static char *a, *b, host[BYTES];
static atomic_bool refused;

static void copy(int list, void *to, const void *from, size_t bytes) {
    zeCommandListAppendMemoryCopy(lists[list], to, from, bytes, NULL, 0, NULL);
}

static void finish(int list) {
    OK(zeCommandListAppendBarrier(lists[list], event, 0, NULL));
    zeEventHostSynchronize(event, UINT64_MAX);
}

static void *set_argument(void *value) {
    zeKernelSetArgumentValue(kernel, 0, sizeof value, &value);
    return NULL;
}

static void *append_until_refused(void *unused) {
    for (int i = 0; i < 20000000 && !refused; i++) {
        if (zeCommandListAppendBarrier(lists[0], NULL, 0, NULL) != 0) refused = 1;
    }
    return unused;
}

static void set_up(void) {
    ze_driver_handle_t driver;
    ze_device_handle_t device;
    ze_event_pool_handle_t pool;
    ze_module_handle_t module;
    uint32_t one = 1;
    OK(zeInit(0));
    OK(zeDriverGet(&one, &driver));
    OK(zeDeviceGet(driver, &one, &device));
    OK(zeContextCreate(driver, &(ze_context_desc_t){.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &context));
    const ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    for (int i = 0; i < 2; i++) OK(zeCommandListCreateImmediate(context, device, &queue, &lists[i]));
    const ze_device_mem_alloc_desc_t memory = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    OK(zeMemAllocDevice(context, &memory, BYTES, 0, device, (void **)&a));
    OK(zeMemAllocDevice(context, &memory, BYTES, 0, device, (void **)&b));
    OK(zeEventPoolCreate(context, &(ze_event_pool_desc_t){ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, NULL, 1, 1}, 1, &device, &pool));
    OK(zeEventCreate(pool, &(ze_event_desc_t){.stype = ZE_STRUCTURE_TYPE_EVENT_DESC}, &event));
    static const uint8_t source[] = "__kernel void k(__global char *v) { v[0] = 1; }";
    const ze_module_desc_t text = {ZE_STRUCTURE_TYPE_MODULE_DESC, NULL, 3, sizeof source, source, "", NULL};
    OK(zeModuleCreate(context, device, &text, &module, NULL));
    OK(zeKernelCreate(module, &(ze_kernel_desc_t){ZE_STRUCTURE_TYPE_KERNEL_DESC, NULL, 0, "k"}, &kernel));
}

int main(int argc, char **argv) {
    const char *rule = argc > 1 ? argv[1] : "";
    pthread_t thread;
    set_up();
    copy(0, a, host, BYTES);
    if (!strcmp(rule, "none")) {
        OK(zeCommandListAppendBarrier(lists[0], event, 0, NULL));
        OK(zeCommandListAppendMemoryCopy(lists[1], b, a, BYTES, NULL, 1, &event));
        OK(zeEventHostSynchronize(event, UINT64_MAX));
        host[0]++;
        puts("no rule is broken");
    } else if (!strcmp(rule, "unordered")) {
        copy(0, b, a, BYTES);
    } else if (!strcmp(rule, "other_stream")) {
        copy(1, a, b, BYTES);
    } else if (!strcmp(rule, "freed")) {
        zeMemFree(context, a);
    } else if (!strcmp(rule, "host_memory")) {
        host[0]++;
        finish(0);
    } else if (!strcmp(rule, "outside")) {
        copy(0, b + 1, host, BYTES);
    } else if (!strcmp(rule, "dead_handle")) {
        OK(zeKernelDestroy(kernel));
        set_argument(b);
    } else if (!strcmp(rule, "event_reset")) {
        OK(zeCommandListAppendBarrier(lists[0], event, 0, NULL));
        zeEventHostReset(event);
    } else if (!strcmp(rule, "shared_kernel")) {
        set_argument(a);
        OK(pthread_create(&thread, NULL, set_argument, b));
        OK(pthread_join(thread, NULL));
    } else if (!strcmp(rule, "shared_list")) {
        OK(pthread_create(&thread, NULL, append_until_refused, NULL));
        append_until_refused(NULL);
        OK(pthread_join(thread, NULL));
    }
    fflush(stdout);
    _Exit(0);
}
