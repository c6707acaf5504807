# What the Python package holds beside its modules. A wheel has no symbolic links, so the library is
# there under one name.

install(PROGRAMS "$<TARGET_FILE:halide_ze_shared>" DESTINATION halide_ze/lib RENAME libhalide_ze.so)
install(PROGRAMS "${HALIDE_ZE_BRIDGE}" DESTINATION halide_ze/lib)
install(PROGRAMS "${HALIDE_ZE_COMMAND}" DESTINATION halide_ze/bin)
halide_ze_install_notices("${SKBUILD_METADATA_DIR}/licenses")
