/* A program that hands Halide an OpenCL context of its own. */
#include <CL/cl.h>
#include <stdbool.h>

int workload(void);

static cl_context context;
static cl_command_queue queue;

int halide_acquire_cl_context(void *user_context, cl_context *out_context, cl_command_queue *out_queue, bool create) {
    (void)user_context, (void)create;
    *out_context = context;
    *out_queue = queue;
    return 0;
}

int halide_release_cl_context(void *user_context) {
    (void)user_context;
    return 0;
}

int main(void) {
    context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
    cl_device_id device;
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    return workload();
}
