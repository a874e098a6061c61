# A user's project, which finds the installed library.
cmake_minimum_required(VERSION 3.26)
project(user LANGUAGES C)
find_package(edgewise 0.1 REQUIRED)
add_executable(by_cmake ../../examples/sample_and_aggregate.c)
target_link_libraries(by_cmake PRIVATE edgewise::edgewise)
