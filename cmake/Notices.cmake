# The notices of the Rust code that the binaries hold. They are written at build time, from the
# lock file, and so are never stale.

# Installs the crates' notices and those of Rust's standard library into a folder.
function(halide_ze_install_notices destination)
  set(folder "${PROJECT_BINARY_DIR}/notices")
  set(script "${PROJECT_SOURCE_DIR}/cmake/WriteNotices.cmake")
  add_custom_command(OUTPUT "${folder}/THIRD-PARTY-NOTICES.txt"
    COMMAND "${CMAKE_COMMAND}" "-DCARGO=${HALIDE_ZE_CARGO}" "-DFOLDER=${folder}" -P "${script}"
    DEPENDS "${script}" "${PROJECT_SOURCE_DIR}/Cargo.lock"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Collecting the crates' notices"
    VERBATIM)
  add_custom_target(halide_ze_notices ALL DEPENDS "${folder}/THIRD-PARTY-NOTICES.txt")
  install(DIRECTORY "${folder}/" DESTINATION "${destination}")
endfunction()
