# Marks the targets that decide their own exports, so that HalideZe::static hides nothing in them.
# The package includes this file too. The marking waits until the whole project has been read.
include_guard(GLOBAL)

function(halide_ze_mark_own_exports directory)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(NOT type MATCHES "^(SHARED|MODULE)_LIBRARY$")
      continue()
    endif()
    get_directory_property(flags DIRECTORY "${directory}" DEFINITION CMAKE_${CMAKE_MATCH_1}_LINKER_FLAGS)
    foreach(property LINK_OPTIONS LINK_FLAGS LINK_LIBRARIES)
      get_target_property(value ${target} ${property})
      list(APPEND flags "${value}")
    endforeach()
    get_target_property(public ${target} INTERFACE_LINK_LIBRARIES)
    # A linker refuses a second version script. A library that links ours publicly shares it with its users.
    if(flags MATCHES "version-script" OR
       (type STREQUAL "SHARED_LIBRARY" AND public MATCHES "(^|;)HalideZe::(static|backend)(;|$)"))
      set_target_properties(${target} PROPERTIES HALIDE_ZE_OWN_EXPORTS ON)
    endif()
  endforeach()
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    halide_ze_mark_own_exports("${child}")
  endforeach()
endfunction()

cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL halide_ze_mark_own_exports "${CMAKE_SOURCE_DIR}")
