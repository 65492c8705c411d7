# The Python package. The target hoist-python leaves it importable in the build's python/ folder.
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  hoist_skip("the Python package" "it needs Python 3.11 or later with its headers (python3-dev)")
  return()
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3 CONFIG QUIET)
if(NOT nanobind_FOUND)
  hoist_skip("the Python package" "${Python_EXECUTABLE} lacks nanobind 3")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/hoist)

hoist_sources(sources binding)
nanobind_add_module(hoist-python NB_DOMAIN hoist NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP PROTECT_STACK
                    ${sources})
target_compile_options(nanobind-static-ps PRIVATE -w)
set_target_properties(hoist-python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(hoist-python PRIVATE HOIST_VERSION="${PROJECT_VERSION}")
target_link_libraries(hoist-python PRIVATE hoist::hoist Boost::headers)
add_dependencies(hoist-python hoist-cpu hoist-sim)

# Links, so that an edit of the Python files needs no build.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/hoist hoist/*)
list(REMOVE_ITEM entries __pycache__)
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/hoist/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
