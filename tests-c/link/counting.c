/* A program that defines two of Halide's generic functions itself, to count their calls. */
#include <HalideRuntimeOpenCL.h>

#include <stdio.h>

int workload(void);
int halide_opencl_device_malloc(void *user_context, struct halide_buffer_t *buf);
int halide_opencl_device_free(void *user_context, struct halide_buffer_t *buf);

static int allocated, freed;

int halide_device_malloc(void *user_context, struct halide_buffer_t *buf, const struct halide_device_interface_t *on) {
    (void)on;
    allocated += !buf->device;
    return halide_opencl_device_malloc(user_context, buf);
}

int halide_device_free(void *user_context, struct halide_buffer_t *buf) {
    freed += !!buf->device;
    return halide_opencl_device_free(user_context, buf);
}

/* And one that Halide invites programs to define. */
static bool asked;

const char *halide_opencl_get_build_options(void *user_context) {
    (void)user_context;
    asked = true;
    return "";
}

int main(void) {
    const int wrong = workload();
    printf("%d allocated, %d freed\n", allocated, freed);
    /* Only the embedded table is never freed. */
    return wrong || !asked || allocated < 20 || freed != allocated - 1;
}
