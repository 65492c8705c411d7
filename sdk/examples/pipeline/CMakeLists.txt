add_executable(hoist-pipeline pipeline.cpp made_up.cpp)
target_link_libraries(hoist-pipeline PRIVATE hoist::hoist fmt::fmt)
