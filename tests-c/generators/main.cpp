#include "Halide.h"

int main(int argc, char **argv) {
#ifdef ERRORS_TO_A_STREAM
    return Halide::Internal::generate_filter_main(argc, argv, std::cerr);
#else
    return Halide::Internal::generate_filter_main(argc, argv);
#endif
}
