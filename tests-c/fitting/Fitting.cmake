# For each version of Halide, the pipelines of fitting/generate.cpp in one program that links the
# library and one that does not. scripts/test_fitting.py runs them.

file(STRINGS fitting/pipelines.def fitting_names)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS fitting/pipelines.def)
list(TRANSFORM fitting_names REPLACE "PIPELINE\\((.+)\\)" "\\1")
list(GET halide_headers 0 headers)
set(halide21 "${headers}" Halide::Halide)

add_library(fitting_main OBJECT fitting/main.cpp)
target_link_libraries(fitting_main PRIVATE Halide::Runtime)

foreach(version 21 ${HALIDE_ZE_OLD_HALIDES})
  list(GET halide${version} 0 headers)
  list(GET halide${version} 1 library)
  add_executable(generate_fitting${version} fitting/generate.cpp)
  target_include_directories(generate_fitting${version} SYSTEM PRIVATE "${headers}")
  target_compile_options(generate_fitting${version} PRIVATE -O0)
  target_link_libraries(generate_fitting${version} PRIVATE "${library}")

  set(out "${CMAKE_CURRENT_BINARY_DIR}/fitting${version}")
  file(MAKE_DIRECTORY "${out}")
  set(objects "${out}/runtime.o")
  foreach(name IN LISTS fitting_names)
    list(APPEND objects "${out}/${name}.o" "${out}/${name}_cpu.o")
  endforeach()
  add_custom_command(OUTPUT ${objects} COMMAND generate_fitting${version} DEPENDS generate_fitting${version}
    WORKING_DIRECTORY "${out}" VERBATIM)
  add_library(fitting${version} STATIC ${objects})
  set_target_properties(fitting${version} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(fitting${version} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

  add_executable(fitting_stock${version} $<TARGET_OBJECTS:fitting_main>)
  target_link_libraries(fitting_stock${version} PRIVATE fitting${version})
  add_executable(fitting_linked${version} $<TARGET_OBJECTS:fitting_main>)
  target_link_libraries(fitting_linked${version} PRIVATE fitting${version} HalideZe::static)
endforeach()
