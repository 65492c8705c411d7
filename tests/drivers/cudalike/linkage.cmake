execute_process(COMMAND ${nm} --dynamic --defined-only --format=just-symbols ${file}
                OUTPUT_VARIABLE exports COMMAND_ERROR_IS_FATAL ANY)
if(NOT exports STREQUAL "hoist_plugin_entry\n")
  message(FATAL_ERROR "${file} exports:\n${exports}")
endif()

execute_process(COMMAND ${readelf} --dynamic ${file} OUTPUT_VARIABLE dynamic
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "[][]" "" dynamic "${dynamic}") # brackets would bind a list's items together
string(REGEX MATCHALL "Shared library: [^.]+" needed "${dynamic}")
list(FILTER needed EXCLUDE REGEX "(lib(c|m|dl|pthread|stdc\\+\\+|gcc_s|[a-z]+san)|ld-linux.*)$")
if(needed)
  message(FATAL_ERROR "${file} needs ${needed}")
endif()
