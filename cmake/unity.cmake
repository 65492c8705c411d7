# Compiles the C++ sources of each folder of a target as one unit, which reads the standard headers
# once instead of once a file. Reading them is three quarters of what a file costs.
#
# The price: names in unnamed namespaces must be unique within their folder, and a file's missing
# include shows only with -DHOIST_UNITY=OFF.
function(hoist_unify directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory})
      cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${source} is_generated)
      if(is_generated)
        continue()
      endif()
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} TARGET_DIRECTORY ${target}
        PROPERTIES UNITY_GROUP ${group})
      set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    endforeach()
  endforeach()

  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    hoist_unify(${child})
  endforeach()
endfunction()

# g++ takes the included sources for headers, where it suspects any use of an unnamed namespace.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
cmake_language(DEFER CALL hoist_unify ${PROJECT_SOURCE_DIR})
