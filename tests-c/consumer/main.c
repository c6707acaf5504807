#include <halide_ze.h>

int workload(void);

int main(void) { return workload() || !halide_ze_is_active(); }
