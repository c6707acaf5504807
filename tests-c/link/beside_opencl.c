/* A program that uses OpenCL itself, before and after its Halide pipelines. */
#include <CL/cl.h>
#include <stdio.h>

int workload(void);

static int use_opencl(void) {
    cl_platform_id platform;
    cl_device_id device;
    char name[256];
    int sent = 42, received = 0;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) {
        return 1;
    }
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_mem memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof sent, &sent, NULL);
    clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, sizeof received, &received, 0, NULL, NULL);
    printf("own OpenCL: %s\n", name);
    return received != sent;
}

int main(void) { return use_opencl() || workload() || use_opencl(); }
