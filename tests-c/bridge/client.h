/* What the bridge's test programs share: a Level Zero client with one object of each kind. */
#pragma once

#include <level_zero/ze_api.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(truth) ((truth) ? (void)0 : (fprintf(stderr, "FAILED: %s\n", #truth), _Exit(1)))
#define OK(call) CHECK((call) == ZE_RESULT_SUCCESS)

enum { BYTES = 4096, COMPUTE = 0, COPY_ENGINE = 1 };

typedef struct {
    const char *name;
    void (*run)(void);
} Case;

extern ze_device_handle_t device;
extern ze_context_handle_t context;
/* Immediate, and not in order. */
extern ze_command_list_handle_t lists[2];
extern ze_command_queue_handle_t queue;
extern ze_fence_handle_t fence;
extern ze_event_handle_t event;
extern ze_module_handle_t module;
/* add(char *bytes, int at, char amount) */
extern ze_kernel_handle_t add;
/* Device memory and ordinary memory, of BYTES each. */
extern char *a, *b, host[BYTES];

char *allocate(size_t bytes);
ze_image_handle_t new_image(void);
ze_command_list_handle_t new_immediate_list(uint32_t ordinal);
ze_command_list_handle_t new_regular_list(ze_command_list_flags_t flags);
ze_result_t launch_add(ze_command_list_handle_t list, char *bytes, int at, char amount);
/* These write 1 to the image's first texel, and read it. */
ze_result_t launch_write(ze_command_list_handle_t list, ze_image_handle_t image);
ze_result_t launch_read(ze_command_list_handle_t list, ze_image_handle_t image, char *byte);
ze_result_t copy(ze_command_list_handle_t list, void *to, const void *from, size_t bytes);
/* Closes a regular list, executes it with `fence`, and waits. */
void execute_and_wait(ze_command_list_handle_t list);
/* Waits for an immediate list, through `event`. */
ze_result_t finish(ze_command_list_handle_t list);

/* Sets all of the above up, runs the case that the argument names, and ends the process. */
_Noreturn void run_case(const Case *cases, size_t count, int argc, char **argv);
