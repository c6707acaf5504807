# A user's project. It gets halide-ze from a package, a folder or a git URL, as HALIDE_ZE_FROM says.
cmake_minimum_required(VERSION 3.28)
project(Consumer VERSION 3.2.1 LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 17)
include(CPack)

if(NOT HALIDE_ZE_FROM)
  find_package(HalideZe 0.1 REQUIRED)
elseif(HALIDE_ZE_FROM MATCHES "^file://")
  include(FetchContent)
  FetchContent_Declare(HalideZe GIT_REPOSITORY "${HALIDE_ZE_FROM}" GIT_TAG main)
  FetchContent_MakeAvailable(HalideZe)
else()
  add_subdirectory("${HALIDE_ZE_FROM}" halide-ze)
endif()

# PIPELINES holds the workload with its pipelines and Halide's stock runtime.
foreach(kind static shared backend)
  add_executable(${kind} main.c)
  target_compile_options(${kind} PRIVATE -Wall -Wextra -Werror)
  target_link_libraries(${kind} PRIVATE "${PIPELINES}" stdc++ HalideZe::${kind})
endforeach()

# A plug-in, one with a version script of its own, and a library that shares the runtime with its user.
add_library(plugin MODULE main.c)
add_library(scripted MODULE main.c)
add_library(sharing SHARED main.c)
file(WRITE "${PROJECT_BINARY_DIR}/own.map" "{ global: workload; local: *; };")
target_link_libraries(plugin PRIVATE "${PIPELINES}" stdc++ HalideZe::static)
target_link_libraries(scripted PRIVATE "${PIPELINES}" stdc++ HalideZe::static)
target_link_options(scripted PRIVATE "LINKER:--version-script=${PROJECT_BINARY_DIR}/own.map")
target_link_libraries(sharing PRIVATE "${PIPELINES}" stdc++ PUBLIC HalideZe::static)
add_executable(sharer main.c)
target_link_libraries(sharer PRIVATE sharing)

# The usual way for an installed program to find a shared library beside it.
set_target_properties(shared PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
install(TARGETS static shared backend)
install(TARGETS plugin DESTINATION lib/consumer)
if(NOT HALIDE_ZE_FROM)
  install(FILES "$<TARGET_FILE_DIR:HalideZe::static>/libhalide_ze_bridge.so" TYPE LIB)
endif()
