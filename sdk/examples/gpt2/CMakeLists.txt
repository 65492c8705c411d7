find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(OpenBLAS QUIET IMPORTED_TARGET openblas)
  pkg_check_modules(PCRE2 QUIET IMPORTED_TARGET libpcre2-8)
endif()
if(NOT OpenBLAS_FOUND OR NOT PCRE2_FOUND)
  hoist_skip("hoist-gpt2" "it needs OpenBLAS and PCRE2, and pkg-config to find them")
  return()
endif()

hoist_sources(sources .)
add_executable(hoist-gpt2 ${sources})
target_link_libraries(hoist-gpt2 PRIVATE hoist::hoist PkgConfig::OpenBLAS PkgConfig::PCRE2
                                         CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
