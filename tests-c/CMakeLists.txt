# The test programs. Stacks.cmake runs the conformance suite on each stack, and the tests in scripts/
# drive whole programs. scripts/setup.sh installs what both need under HALIDE_ZE_TOOLS.

set(HALIDE_ZE_TOOLS "" CACHE PATH "The folder that scripts/setup.sh has filled")
set(HALIDE_ZE_STACKS "pocl;intel-cpu;intel-22" CACHE STRING "Any of pocl, intel-cpu, intel-22, intel-current, hardware")
set(HALIDE_ZE_OLD_HALIDES "14;19" CACHE STRING "The older versions of Halide to test")
find_package(Python3 REQUIRED COMPONENTS Interpreter Development.Module)
find_library(ZE_LOADER ze_loader REQUIRED)
find_library(OPENCL OpenCL REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/programs")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_compile_options(-O1)
add_compile_definitions(CL_TARGET_OPENCL_VERSION=200)

set(test_bridge "${PROJECT_BINARY_DIR}/cargo-testing/release/libhalide_ze_bridge.so")
add_custom_target(test_bridge ALL
  COMMAND "${HALIDE_ZE_CARGO}" build --locked --quiet --release --package halide-ze-bridge
          --features testing --target-dir "${PROJECT_BINARY_DIR}/cargo-testing"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" VERBATIM)

add_halide_runtime(runtime_host TARGETS cmake)
add_halide_runtime(runtime_debug TARGETS cmake-opencl-debug)

halide_ze_generator(basic generators/basic.cpp)
halide_ze_generator(features generators/features.cpp)

set(basic_pipelines chain brighten scale lookup)
set(pipelines)
macro(pipeline name)
  halide_ze_pipeline(${name} ${ARGN})
  list(APPEND pipelines ${name})
  if(TARGET ${name}_cpu)
    list(APPEND pipelines ${name}_cpu)
  endif()
endmacro()
foreach(name IN LISTS basic_pipelines)
  pipeline(${name} FROM basic)
endforeach()
foreach(name blur scalars histogram alternate)
  pipeline(${name} FROM features)
endforeach()
foreach(rank 1 2 3)
  pipeline(textures${rank} FROM features GENERATOR textures PARAMS input.dim=${rank} output.dim=${rank})
endforeach()
pipeline(doubles FROM features GENERATOR offset FEATURES cl_doubles PARAMS input.type=float64 amount.type=float64 output.type=float64)
pipeline(halves FROM features GENERATOR offset FEATURES cl_half PARAMS input.type=float16 amount.type=float16 output.type=float16)
pipeline(alternate_threaded GPU_ONLY FROM features GENERATOR alternate PARAMS threaded=true)
pipeline(alternate_async GPU_ONLY FROM features GENERATOR alternate PARAMS ahead=true)
pipeline(alternate_context GPU_ONLY FROM features GENERATOR alternate PARAMS threaded=true FEATURES user_context)
pipeline(lookup_context GPU_ONLY FROM basic GENERATOR lookup FEATURES user_context)
pipeline(brighten_context GPU_ONLY FROM basic GENERATOR brighten FEATURES user_context)
pipeline(brighten_debug GPU_ONLY FROM basic GENERATOR brighten FEATURES debug RUNTIME runtime_debug)
pipeline(brighten_profile GPU_ONLY FROM basic GENERATOR brighten FEATURES profile)
pipeline(brighten_large GPU_ONLY FROM basic GENERATOR brighten FEATURES large_buffers)
list(TRANSFORM pipelines REPLACE "(.+)" "#include \"\\1.h\"\n" OUTPUT_VARIABLE includes)
list(JOIN includes "" includes)
file(CONFIGURE OUTPUT pipelines.h CONTENT "${includes}")

# Links the pipelines by file, so that each program chooses its own runtime and the order.
function(pipeline_files out)
  list(TRANSFORM ARGN REPLACE "(.+)" "$<TARGET_FILE:\\1>")
  set(${out} ${ARGN} PARENT_SCOPE)
endfunction()

add_library(cases OBJECT support/check.cpp conformance/pipelines.cpp conformance/copies.cpp
  conformance/crops.cpp conformance/runtimes.cpp conformance/errors.cpp conformance/threads.cpp
  conformance/lifetimes.cpp conformance/streams.cpp conformance/stress.cpp conformance/faults.cpp)
target_include_directories(cases PRIVATE support "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(cases PRIVATE ${pipelines})
pipeline_files(pipeline_archives ${pipelines})
add_executable(conformance $<TARGET_OBJECTS:cases>)
target_link_libraries(conformance PRIVATE ${pipeline_archives} runtime_opencl HalideZe::static)
add_executable(conformance_under_halide $<TARGET_OBJECTS:cases>)
target_link_libraries(conformance_under_halide PRIVATE ${pipeline_archives} runtime_host HalideZe::shared)

add_executable(interop conformance/interop.c)
target_link_libraries(interop PRIVATE brighten_context lookup_context HalideZe::static ${ZE_LOADER})
add_executable(rule_breaker bridge/rule_breaker.c)
target_link_libraries(rule_breaker PRIVATE ${ZE_LOADER} Threads::Threads)

include(Programs.cmake)
include(Stacks.cmake)

configure_file(abi/header.c header.cpp COPYONLY)
add_executable(header_c abi/header.c)
add_executable(header_cpp "${CMAKE_CURRENT_BINARY_DIR}/header.cpp")
foreach(name header_c header_cpp)
  target_compile_definitions(${name} PRIVATE EXPECTED_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${name} PRIVATE HalideZe::static Halide::Runtime)
  add_test(NAME abi.${name} COMMAND ${name})
endforeach()

if("pocl" IN_LIST HALIDE_ZE_STACKS)
  file(GLOB scripts CONFIGURE_DEPENDS scripts/test_*.py)
  foreach(script IN LISTS scripts)
    cmake_path(GET script STEM name)
    string(REPLACE "test_" "scripts." name ${name})
    add_test(NAME ${name} COMMAND Python3::Interpreter -B -m pytest -q -p no:cacheprovider "${script}")
    set(environment "BUILD_DIR=${PROJECT_BINARY_DIR}" "TOOLS_DIR=${HALIDE_ZE_TOOLS}"
      "HALIDE_INCLUDE_DIRS=${halide_include_dirs}" "OLD_HALIDES=${old_halides}" ${pocl_environment})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" LABELS pocl TIMEOUT 900 COST 100)
  endforeach()
endif()
