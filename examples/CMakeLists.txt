find_package(PNG REQUIRED)

halide_ze_generator(enhance_generator enhance_generator.cpp)
halide_ze_pipeline(enhance FROM enhance_generator)

add_executable(photo photo.cpp)
target_link_libraries(photo PRIVATE enhance enhance_cpu PNG::PNG HalideZe::static)
add_executable(streaming streaming.cpp)
target_link_libraries(streaming PRIVATE enhance enhance_cpu HalideZe::static)

halide_ze_generator(restore_generator restore_generator.cpp)
halide_ze_pipeline(restore FROM restore_generator)
add_executable(video video.cpp)
target_link_libraries(video PRIVATE restore HalideZe::static)
add_executable(video_stock video_stock.cpp)
target_link_libraries(video_stock PRIVATE restore restore_cpu)

# Any C++17 compiler builds a SYCL program that has no kernels of its own.
set(HALIDE_ZE_SYCL_ROOT "" CACHE PATH "The folder with include/sycl and lib/libsycl.so, for the SYCL example")
if(HALIDE_ZE_SYCL_ROOT)
  add_library(intel_sycl INTERFACE)
  target_include_directories(intel_sycl SYSTEM INTERFACE "${HALIDE_ZE_SYCL_ROOT}/include")
  target_compile_definitions(intel_sycl INTERFACE SYCL_DISABLE_FSYCL_SYCLHPP_WARNING)
  target_link_libraries(intel_sycl INTERFACE "${HALIDE_ZE_SYCL_ROOT}/lib/libsycl.so" ze_loader)

  halide_ze_pipeline(enhance_context GPU_ONLY FROM enhance_generator GENERATOR enhance FEATURES user_context)
  add_executable(sycl_example EXCLUDE_FROM_ALL sycl.cpp)
  target_link_libraries(sycl_example PRIVATE enhance_context enhance_cpu intel_sycl HalideZe::static)
  add_subdirectory(../tests-c/sycl ../tests-c/sycl EXCLUDE_FROM_ALL)
endif()
