# What the doubles of CUDA and HIP have in common, and the tests that both plugins must pass.
add_library(cudalike_model OBJECT model.cpp model_kernels.cpp model_memory.cpp)
target_include_directories(cudalike_model PUBLIC ..)
target_link_libraries(cudalike_model PUBLIC hoist::plugin)
# TSan cannot see how the C library frees a loaded library's thread-local storage, and reports a
# race. This model has the storage made with the thread instead.
target_compile_options(cudalike_model PUBLIC -ftls-model=initial-exec)

# Gives a double the file name of the real library, in a folder for LD_LIBRARY_PATH to name.
function(hoist_name_double name folder file)
  set_target_properties(${name}-double PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/doubles/${folder})
endfunction()

if(TARGET hoist-cuda OR TARGET hoist-rocm)
  target_sources(hoist-driver-tests PRIVATE plugin_test.cpp)
  target_link_libraries(hoist-driver-tests PRIVATE hoist_plugin_common)
endif()

foreach(plugin hoist-cuda hoist-rocm)
  if(TARGET ${plugin})
    add_test(NAME ${plugin}-exports-one-symbol-and-links-no-driver
      COMMAND ${CMAKE_COMMAND} -Dfile=$<TARGET_FILE:${plugin}> -Dnm=${CMAKE_NM}
              -Dreadelf=${CMAKE_READELF} -P ${CMAKE_CURRENT_SOURCE_DIR}/linkage.cmake)
  endif()
endforeach()

# The engine defines its control functions inside a namespace, where g++ would hide them.
set_source_files_properties(../engine/control.cpp DIRECTORY .. PROPERTIES
  COMPILE_OPTIONS -fvisibility=default)
