# The libraries and the command. Cargo compiles; the linking is done here, so that it is exact.

find_program(HALIDE_ZE_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin")
if(NOT HALIDE_ZE_CARGO)
  message(FATAL_ERROR "halide-ze is built with Rust, and cargo is not on the PATH. Install it from https://rustup.rs")
endif()
set(HALIDE_ZE_LIB_DIR "${PROJECT_BINARY_DIR}/lib")
set(HALIDE_ZE_BRIDGE "${HALIDE_ZE_LIB_DIR}/libhalide_ze_bridge.so")
set(HALIDE_ZE_COMMAND "${PROJECT_BINARY_DIR}/bin/halide-ze")

set(HALIDE_ZE_CARGO_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds. Build folders may share one")
if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(cargo_profile dev)
  set(cargo_out "${HALIDE_ZE_CARGO_DIR}/debug")
else()
  set(cargo_profile release)
  set(cargo_out "${HALIDE_ZE_CARGO_DIR}/release")
endif()
set(cargo_options --locked --quiet --profile ${cargo_profile} --target-dir "${HALIDE_ZE_CARGO_DIR}")
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set(cargo "${CMAKE_COMMAND}" -E env "HALIDE_ZE_BIN_TO_LIB=${bin_to_lib}" "${HALIDE_ZE_CARGO}")
file(MAKE_DIRECTORY "${HALIDE_ZE_LIB_DIR}" "${PROJECT_BINARY_DIR}/bin")

add_custom_target(halide_ze_cargo ALL
  COMMAND ${cargo} rustc ${cargo_options} --package halide-ze --crate-type staticlib
  COMMAND ${cargo} build ${cargo_options} --package halide-ze-bridge --package halide-ze-cli
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_out}/libhalide_ze_bridge.so" "${HALIDE_ZE_BRIDGE}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_out}/halide-ze" "${HALIDE_ZE_COMMAND}"
  BYPRODUCTS "${cargo_out}/libhalide_ze.a" "${HALIDE_ZE_BRIDGE}" "${HALIDE_ZE_COMMAND}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Running cargo"
  VERBATIM)

foreach(list generic backend api opencl)
  file(STRINGS "${PROJECT_SOURCE_DIR}/exports/${list}.txt" ${list}_names)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "exports/${list}.txt")
endforeach()

# In a plug-in, the runtime is hidden and the plug-in's calls reach its own pipelines, whatever else is loaded.
include(cmake/Plugins.cmake)
set(is_plugin "$<AND:$<IN_LIST:$<TARGET_PROPERTY:TYPE>,MODULE_LIBRARY$<SEMICOLON>SHARED_LIBRARY>,\
$<NOT:$<BOOL:$<TARGET_PROPERTY:HALIDE_ZE_OWN_EXPORTS>>>>")
set(plugin_map "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/exports/plugin.map>\
$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/halide_ze_plugin.map>")

# HalideZe::SHORT_NAME, of one prelinked object. A linker takes such an archive whole or not at all, so it never
# overrides in part, and Rust's own symbols are local, so it links beside other Rust code.
#   KEEP      the symbols to export
#   RENAME    symbols to export, or to import, under their name less PREFIX
function(halide_ze_library short_name type)
  set(target halide_ze_${short_name})
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "PREFIX" "KEEP;RENAME")
  set(object "${PROJECT_BINARY_DIR}/${target}.o")
  list(TRANSFORM arg_KEEP PREPEND "--undefined=" OUTPUT_VARIABLE roots)
  list(TRANSFORM arg_KEEP PREPEND "--keep-global-symbol=" OUTPUT_VARIABLE edits)
  foreach(name IN LISTS arg_RENAME)
    list(APPEND edits "--redefine-sym=${arg_PREFIX}${name}=${name}")
    if(name IN_LIST opencl_names)
      list(APPEND roots "--undefined=${arg_PREFIX}${name}")
      list(APPEND edits "--keep-global-symbol=${name}")
    else()
      list(APPEND edits "--redefine-sym=${name}=replaced_${name}")
    endif()
  endforeach()
  # Halide invites programs to define these three themselves.
  foreach(name platform_name device_type build_options)
    list(APPEND edits --weaken-symbol=halide_opencl_get_${name} --weaken-symbol=halide_opencl_set_${name})
  endforeach()
  # `ld -r` leaves the weak imports of discarded code behind as strong ones, which nothing defines.
  list(APPEND edits --wildcard --strip-unneeded-symbol=* --keep-symbol=halide_* --keep-symbol=cl*
                    --keep-symbol=_R* --keep-symbol=_ZN*)
  add_custom_command(OUTPUT "${object}"
    COMMAND "${CMAKE_LINKER}" -r --gc-sections --force-group-allocation ${roots}
            "${cargo_out}/libhalide_ze.a" -o "${object}"
    COMMAND "${CMAKE_OBJCOPY}" ${edits} -R .llvmbc -R .llvmcmd
            $<$<CONFIG:Release,MinSizeRel>:--strip-debug> "${object}"
    DEPENDS halide_ze_cargo "${cargo_out}/libhalide_ze.a"
    COMMENT "Prelinking ${target}"
    COMMAND_EXPAND_LISTS VERBATIM)

  add_library(${target} ${type} "${object}")
  add_library(HalideZe::${short_name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${short_name}
    LINKER_LANGUAGE C
    ARCHIVE_OUTPUT_DIRECTORY "$<1:${HALIDE_ZE_LIB_DIR}>"
    LIBRARY_OUTPUT_DIRECTORY "$<1:${HALIDE_ZE_LIB_DIR}>")
  target_include_directories(${target} INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS} pthread m "-Wl,-z,nodelete")
  if(type STREQUAL "STATIC")
    # Only we define this symbol, so the object is pulled in wherever the archive stands on the link line.
    target_link_libraries(${target} INTERFACE "-Wl,--undefined=halide_ze_version")
    target_link_options(${target} INTERFACE
      "$<${is_plugin}:LINKER:--version-script=${plugin_map}>" "$<${is_plugin}:LINKER:-Bsymbolic-functions>")
    # A program finds the bridge by its run path. CMake puts a link directory there in the build tree,
    # and takes it out again when it installs the program.
    target_link_directories(${target} INTERFACE
      "$<BUILD_INTERFACE:${HALIDE_ZE_LIB_DIR}>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_LIBDIR}>")
  endif()
endfunction()

set(linked_names ${generic_names} ${backend_names} ${api_names})
halide_ze_library(static STATIC KEEP ${linked_names})
halide_ze_library(backend STATIC KEEP ${backend_names} ${api_names}
                  PREFIX program_ RENAME ${generic_names})
halide_ze_library(shared SHARED KEEP ${linked_names}
                  PREFIX halide_ze_front_ RENAME ${opencl_names})
halide_ze_library(link SHARED KEEP ${linked_names})

set(version_script "${PROJECT_BINARY_DIR}/front.map")
file(CONFIGURE OUTPUT "${version_script}" CONTENT "HALIDE_ZE_PRIVATE { global: ${opencl_names}; };\n")
target_link_options(halide_ze_shared PRIVATE "LINKER:--version-script=${version_script}")
set_target_properties(halide_ze_static halide_ze_shared PROPERTIES OUTPUT_NAME halide_ze)
set_target_properties(halide_ze_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

# The linker is shown this twin of the shared library, which has its soname and no cl* names. The
# real one would capture the program's own OpenCL calls. It is needed even if no symbol is, since
# Halide's own runtime finds the cl* names only at run time.
set_target_properties(halide_ze_link PROPERTIES NO_SONAME ON)
target_link_options(halide_ze_link PRIVATE "LINKER:-soname,libhalide_ze.so.0")
target_link_options(halide_ze_shared INTERFACE
  "SHELL:-Wl,--push-state,--no-as-needed \"$<TARGET_FILE:HalideZe::link>\" -Wl,--pop-state")
add_dependencies(halide_ze_shared halide_ze_link)
