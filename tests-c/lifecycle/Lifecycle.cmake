# A global that uses the GPU at exit, in each place where a program can have one.

add_library(late OBJECT lifecycle/late.cpp)
set_target_properties(late PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(late PRIVATE brighten lookup)
pipeline_files(late_archives brighten lookup)

foreach(runtime stock static)
  set(libraries ${late_archives} runtime_opencl Halide::Runtime $<$<STREQUAL:${runtime},static>:HalideZe::static>)
  add_executable(late_${runtime} link/main.c $<TARGET_OBJECTS:late>)
  target_link_libraries(late_${runtime} PRIVATE ${libraries})
  # It serves as a plug-in too. A host that unloads it does not thereby destroy its globals.
  add_library(late_${runtime}_library SHARED $<TARGET_OBJECTS:late>)
  target_link_libraries(late_${runtime}_library PRIVATE ${libraries} -Wl,--exclude-libs,ALL -Wl,-z,nodelete)
  add_executable(late_${runtime}_in_library link/main.c)
  target_link_libraries(late_${runtime}_in_library PRIVATE late_${runtime}_library)
endforeach()
