# The video loop that scripts/test_tuning.py runs: for the preload, linked, and in a plug-in.

set(player_pipelines blur brighten chain histogram)
list(TRANSFORM player_pipelines APPEND _cpu OUTPUT_VARIABLE player_references)
list(APPEND player_pipelines ${player_references})
add_library(player OBJECT tuning/player.cpp)
target_include_directories(player PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(player PRIVATE ${player_pipelines})

add_executable(player_stock $<TARGET_OBJECTS:player>)
add_executable(player_static $<TARGET_OBJECTS:player>)
add_library(player_plugin MODULE $<TARGET_OBJECTS:player>)
target_link_libraries(player_stock PRIVATE ${player_pipelines})
target_link_libraries(player_static PRIVATE ${player_pipelines} HalideZe::static)
target_link_libraries(player_plugin PRIVATE ${player_pipelines} HalideZe::static)
