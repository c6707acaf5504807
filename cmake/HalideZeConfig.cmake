include("${CMAKE_CURRENT_LIST_DIR}/HalideZeTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Plugins.cmake")
