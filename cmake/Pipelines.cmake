# What the tests, the examples and the benchmark share: Halide 21, and warnings as errors.

enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Werror)
find_package(Halide 21 REQUIRED)
find_package(Threads REQUIRED)
get_target_property(halide_headers Halide::Runtime INTERFACE_INCLUDE_DIRECTORIES)

# The `cmake` target is the baseline CPU. `host` may use AVX-512, which valgrind cannot run.
add_halide_runtime(runtime_opencl TARGETS cmake-opencl)

function(halide_ze_generator name)
  add_halide_generator(${name} SOURCES ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE ${halide_headers})
  # A generator runs once, and Halide.h is slow to optimise.
  target_compile_options(${name} PRIVATE -O0)
endfunction()

# Makes NAME for the GPU and, unless GPU_ONLY, NAME_cpu from the same algorithm.
function(halide_ze_pipeline name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "GPU_ONLY" "FROM;GENERATOR;RUNTIME" "FEATURES;PARAMS")
  if(NOT arg_GENERATOR)
    set(arg_GENERATOR ${name})
  endif()
  if(NOT arg_RUNTIME)
    set(arg_RUNTIME runtime_opencl)
  endif()
  set(common FROM ${arg_FROM} GENERATOR ${arg_GENERATOR} PARAMS ${arg_PARAMS} USE_RUNTIME ${arg_RUNTIME})
  string(JOIN - target cmake opencl ${arg_FEATURES})
  add_halide_library(${name} ${common} TARGETS ${target})
  if(NOT arg_GPU_ONLY)
    add_halide_library(${name}_cpu ${common} TARGETS cmake)
  endif()
endfunction()
