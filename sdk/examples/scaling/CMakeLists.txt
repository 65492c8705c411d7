add_executable(hoist-scaling scaling.cpp)
target_link_libraries(hoist-scaling PRIVATE hoist::hoist fmt::fmt)
