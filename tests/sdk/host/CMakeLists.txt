# Built by tests/integration/test_package.py, against an installed Hoist.
cmake_minimum_required(VERSION 3.25)
project(host LANGUAGES CXX)

find_package(hoist 1.0 REQUIRED)
add_executable(host main.cpp)
target_link_libraries(host PRIVATE hoist::hoist)
