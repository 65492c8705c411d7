# hoist_embed(TARGET NAME FILES...) compiles the files, joined in order, into the target as
#
#   namespace hoist::embedded { extern const std::string_view NAME; }
#
# The bytes are aligned to 8, and a NUL follows them. A file may be one that the build makes.
function(hoist_embed target name)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${target}_${name}.cpp)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -Dname=${name} -Doutput=${output} "-Dfiles=${ARGN}" -P ${script}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${script} ${ARGN}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()

# The command above runs this file as a script.
if(CMAKE_SCRIPT_MODE_FILE)
  foreach(file IN LISTS files)
    file(READ ${file} hex HEX)
    string(REGEX REPLACE "(..)" "0x\\1," hex "${hex}")
    string(APPEND bytes "${hex}")
  endforeach()
  file(WRITE ${output} "#include <string_view>
namespace hoist::embedded {
alignas(8) static const unsigned char bytes[] = {${bytes}0};
extern const std::string_view ${name};
const std::string_view ${name}(reinterpret_cast<const char*>(bytes), sizeof bytes - 1);
}
")
endif()
