# CPack's archive and Debian package. A build has one CPack configuration, which is the top project's.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_NAME halide-ze)
set(CPACK_PACKAGE_CONTACT "halide-ze maintainers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libze1, libze-intel-gpu1 | intel-opencl-icd")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "intel-ocloc, pocl-opencl-icd")
include(CPack)
