# The template, backends made out of it, and the ABI's layout. tests/integration runs the backends.
set(template ${PROJECT_SOURCE_DIR}/sdk/template/backend.c)

# The template with its entry point renamed, for a plugin that changes some of its hooks.
add_library(template_backend OBJECT ${template})
target_compile_definitions(template_backend PRIVATE hoist_plugin_entry=template_entry)
target_include_directories(template_backend INTERFACE .)
target_link_libraries(template_backend PUBLIC hoist::plugin)

set(HOIST_PLUGIN_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sdk)
hoist_add_plugin(template ${template})
hoist_add_plugin(single single.c)
target_link_libraries(hoist-single PRIVATE template_backend)

# Compiling is the test.
add_library(abi_layout OBJECT layout.c layout.cpp)
target_link_libraries(abi_layout PRIVATE hoist::plugin)
set_target_properties(abi_layout PROPERTIES C_STANDARD 11)  # for static_assert

# It takes the header alone, and opens the library as it runs.
add_executable(hoist-dlopen-host dlopen_host.c)
target_include_directories(hoist-dlopen-host PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
target_link_libraries(hoist-dlopen-host PRIVATE ${CMAKE_DL_LIBS})

# Never built here; the target lets clang-tidy know the file.
add_library(installed_host OBJECT EXCLUDE_FROM_ALL host/main.cpp)
target_link_libraries(installed_host PRIVATE hoist::hoist)
