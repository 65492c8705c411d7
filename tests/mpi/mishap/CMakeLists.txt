# Built by tests/integration/test_package.py, against an installed Hoist.
cmake_minimum_required(VERSION 3.25)
project(mishap LANGUAGES CXX)

find_package(hoist 1.0 REQUIRED COMPONENTS mpi)
add_executable(mishap main.cpp)
target_link_libraries(mishap PRIVATE hoist::mpi)
