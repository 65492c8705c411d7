include_guard(GLOBAL)

# The translator reads only its own version's bitcode.
find_program(HOIST_SPIRV_CLANG clang-14)
find_program(HOIST_SPIRV_TRANSLATOR llvm-spirv-14)

# hoist_embed_spirv(TARGET NAME SOURCE [HEADERS...]) compiles OpenCL C to NAME.spv in the current
# build folder, and embeds that as hoist_embed does. Without the tools, the bytes are empty.
function(hoist_embed_spirv target name source)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}.spv)
  if(HOIST_SPIRV_CLANG AND HOIST_SPIRV_TRANSLATOR)
    # The optimiser makes integers of odd widths, which SPIR-V lacks; drivers optimise anyway.
    add_custom_command(OUTPUT ${output}
      COMMAND ${HOIST_SPIRV_CLANG} -target spir64 -cl-std=CL1.2 -Wall -Werror -O2
              -Xclang -disable-llvm-passes -I${PROJECT_SOURCE_DIR}/plugins -emit-llvm
              -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${output}.bc
      COMMAND ${HOIST_SPIRV_TRANSLATOR} --spirv-max-version=1.0 ${output}.bc -o ${output}
      DEPENDS ${source} ${ARGN}
      VERBATIM)
  else()
    hoist_skip("the SPIR-V of ${target}" "it needs clang-14 and llvm-spirv-14")
    file(CONFIGURE OUTPUT ${output}.none CONTENT "")
    set(output ${output}.none)
  endif()
  hoist_embed(${target} ${name} ${output})
endfunction()
