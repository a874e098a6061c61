find_library(CMOCKA cmocka REQUIRED)
find_path(CMOCKA_HEADERS cmocka.h REQUIRED)
file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS tests)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE edgewise_static ${CMOCKA})
  target_include_directories(${name} SYSTEM PRIVATE ${CMOCKA_HEADERS})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
target_link_options(test_nebula PRIVATE -Wl,--wrap=calloc,--wrap=posix_memalign)
target_link_options(test_spill PRIVATE -Wl,--wrap=pwrite)

# Only clang can link the fuzzer. Here its source is kept in order.
add_library(fuzz_nebula OBJECT fuzz/nebula.c)
target_link_libraries(fuzz_nebula PRIVATE edgewise_static)

# Through the shared library and the public headers alone, as a user would build it.
add_executable(sample_and_aggregate ${PROJECT_SOURCE_DIR}/examples/sample_and_aggregate.c)
target_link_libraries(sample_and_aggregate PRIVATE edgewise)
add_test(NAME example COMMAND sample_and_aggregate example.ew)
set_tests_properties(test_store PROPERTIES FIXTURES_SETUP store)
set_tests_properties(example PROPERTIES FIXTURES_REQUIRED store
                     PASS_REGULAR_EXPRESSION "node 0: mean of 2 neighbours starts with 5")
