# The test of the SYCL header runs the example's pipeline. scripts/test-sycl.sh builds and runs it.

add_executable(sycl_header sycl_header.cpp)
target_include_directories(sycl_header PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_link_libraries(sycl_header PRIVATE enhance_context enhance_cpu intel_sycl HalideZe::static)
