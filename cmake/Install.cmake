# Installation, the CMake package and pkg-config files. All of it is relocatable.

include(CMakePackageConfigHelpers)
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/HalideZe")

install(TARGETS halide_ze_static halide_ze_backend halide_ze_shared halide_ze_link EXPORT HalideZe)
install(FILES "${HALIDE_ZE_BRIDGE}" TYPE LIB)
install(FILES exports/plugin.map TYPE LIB RENAME halide_ze_plugin.map)
install(PROGRAMS "${HALIDE_ZE_COMMAND}" TYPE BIN)
install(DIRECTORY include/ TYPE INCLUDE)
halide_ze_install_notices("${CMAKE_INSTALL_DATAROOTDIR}/doc/halide-ze")
install(EXPORT HalideZe NAMESPACE HalideZe:: FILE HalideZeTargets.cmake DESTINATION "${package_dir}")
write_basic_package_version_file(HalideZeConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/HalideZeConfig.cmake cmake/Plugins.cmake "${PROJECT_BINARY_DIR}/HalideZeConfigVersion.cmake"
        DESTINATION "${package_dir}")

file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
function(halide_ze_pkg_config name libs)
  configure_file(cmake/halide-ze.pc.in ${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()
set(static_flags "-Wl,--undefined=halide_ze_version -Wl,-z,nodelete -ldl -lpthread -lm")
halide_ze_pkg_config(halide-ze "-Wl,--push-state,--no-as-needed,\${libdir}/libhalide_ze_link.so,--pop-state")
halide_ze_pkg_config(halide-ze-static "\${libdir}/libhalide_ze.a ${static_flags}")
halide_ze_pkg_config(halide-ze-plugin "\${libdir}/libhalide_ze.a ${static_flags} \
-Wl,--version-script=\${libdir}/halide_ze_plugin.map -Wl,-Bsymbolic-functions")
halide_ze_pkg_config(halide-ze-backend "\${libdir}/libhalide_ze_backend.a ${static_flags}")
