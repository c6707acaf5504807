// Runs the two pipelines that differential/faults.py emits, and compares each pair of outputs.

#include <HalideRuntime.h>
#include <stdio.h>
#include <string.h>

enum { SIZE = 192, MAX_OUTPUTS = 32 };

int gpu_argv(void **arguments);
int cpu_argv(void **arguments);
const struct halide_filter_metadata_t *gpu_metadata(void);

struct outputs {
    _Alignas(128) uint8_t bytes[MAX_OUTPUTS][SIZE * 8];
    halide_buffer_t buffers[MAX_OUTPUTS];
};

static int run(int (*pipeline)(void **), struct outputs *outputs) {
    static halide_dimension_t shape = {0, SIZE, 1, 0};
    const struct halide_filter_metadata_t *metadata = gpu_metadata();
    void *arguments[MAX_OUTPUTS];
    for (int i = 0; i < metadata->num_arguments; i++) {
        outputs->buffers[i] = (halide_buffer_t){
            .host = outputs->bytes[i], .type = metadata->arguments[i].type, .dimensions = 1, .dim = &shape};
        arguments[i] = &outputs->buffers[i];
    }
    int error = pipeline(arguments);
    for (int i = 0; i < metadata->num_arguments && !error; i++) {
        error = halide_copy_to_host(NULL, &outputs->buffers[i]) || halide_device_free(NULL, &outputs->buffers[i]);
    }
    return error;
}

int main(void) {
    static struct outputs got, expected;
    int count = gpu_metadata()->num_arguments;
    if (count > MAX_OUTPUTS || run(gpu_argv, &got) || run(cpu_argv, &expected)) return 1;
    for (int i = 0; i < count; i++) {
        printf("output %d %s\n", i, memcmp(got.bytes[i], expected.bytes[i], sizeof got.bytes[i]) ? "differs" : "agrees");
    }
    return 0;
}
