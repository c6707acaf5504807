// Runs one pipeline of differential/kinds at the size that the arguments give. It writes the output's
// bytes to standard output, or else the error.
#include <HalideRuntime.h>
#include <stdio.h>
#include <stdlib.h>

int pipeline_argv(void **arguments);
const struct halide_filter_metadata_t *pipeline_metadata(void);
int halide_ze_get_counter(const char *name, uint64_t *value);

enum { MOST_ARGUMENTS = 8, MOST_DIMENSIONS = 3 };

static void print_error(void *user_context, const char *message) {
    (void)user_context;
    puts(message);
}

int main(int argc, char **argv) {
    const struct halide_filter_metadata_t *metadata = pipeline_metadata();
    const int last = metadata->num_arguments - 1;
    if (last >= MOST_ARGUMENTS || argc - 1 > MOST_DIMENSIONS) return 2;
    halide_set_error_handler(print_error);

    halide_dimension_t shape[MOST_DIMENSIONS];
    int elements = 1;
    for (int i = 0; i < argc - 1; i++) {
        shape[i] = (halide_dimension_t){.extent = atoi(argv[i + 1]), .stride = elements};
        elements *= shape[i].extent;
    }
    const struct halide_type_t type = metadata->arguments[last].type;
    const size_t bytes = (size_t)elements * ((type.bits + 7) / 8);
    halide_buffer_t output = {.host = calloc(bytes, 1), .type = type, .dimensions = argc - 1, .dim = shape};

    int32_t parameter = 9;
    void *arguments[MOST_ARGUMENTS];
    for (int i = 0; i < last; i++) arguments[i] = &parameter;
    arguments[last] = &output;
    if (pipeline_argv(arguments) || halide_copy_to_host(NULL, &output)) return 1;

    uint64_t launches = 0;
    halide_ze_get_counter("launches", &launches);
    return !launches || fwrite(output.host, 1, bytes, stdout) != bytes;
}
