hoist_sources(sources .)
hoist_add_test(hoist-unit-tests ${sources})
target_link_libraries(hoist-unit-tests PRIVATE hoist_objects rapidcheck)
