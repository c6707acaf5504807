find_package(PNG REQUIRED)

halide_ze_generator(enhance_generator enhance_generator.cpp)
halide_ze_pipeline(enhance FROM enhance_generator)

add_executable(photo photo.cpp)
target_link_libraries(photo PRIVATE enhance enhance_cpu PNG::PNG HalideZe::static)
add_executable(streaming streaming.cpp)
target_link_libraries(streaming PRIVATE enhance enhance_cpu HalideZe::static)
