hoist_sources(sources .)
hoist_add_test(hoist-unit-tests HALVES ${sources})
target_link_libraries(hoist-unit-tests PRIVATE hoist_objects rapidcheck)
target_compile_definitions(hoist-unit-tests PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
# Emulated vectors never leave this file, so how they are passed does not matter.
set_source_files_properties(tensor/avx512_test.cpp PROPERTIES COMPILE_OPTIONS -Wno-psabi)
