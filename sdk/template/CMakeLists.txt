cmake_minimum_required(VERSION 3.25)
project(hoist-template LANGUAGES C)

find_package(hoist 1.0 REQUIRED)

# Builds libhoist-template.so. The name must be the one in backend.c.
hoist_add_plugin(template backend.c)

install(TARGETS hoist-template DESTINATION ${hoist_PLUGIN_DIR})
