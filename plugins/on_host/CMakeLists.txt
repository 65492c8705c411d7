# What the backends that run on the host's processors share.
add_library(hoist_on_host STATIC EXCLUDE_FROM_ALL weights.cpp)
target_include_directories(hoist_on_host PUBLIC ..)
target_link_libraries(hoist_on_host PUBLIC hoist::plugin hoist_tensor)
