cmake_minimum_required(VERSION 3.26)

file(STRINGS include/edgewise/base.h version_line REGEX "define EW_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(edgewise VERSION ${version} LANGUAGES C)

option(EDGEWISE_PYTHON "Build the Python extension" OFF)
option(EDGEWISE_TESTS "Build the C tests, which need cmocka, and the C example" OFF)
set(EDGEWISE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wno-missing-field-initializers)
if(EDGEWISE_SANITIZE)
  add_compile_options(-fsanitize=${EDGEWISE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${EDGEWISE_SANITIZE})
endif()
find_package(Threads REQUIRED)

# What the library's own code, its tests and its binding are compiled with.
add_library(edgewise_internal INTERFACE)
target_include_directories(edgewise_internal INTERFACE include src)
target_compile_definitions(edgewise_internal INTERFACE _GNU_SOURCE)
target_link_libraries(edgewise_internal INTERFACE Threads::Threads m)

file(GLOB sources CONFIGURE_DEPENDS src/*/*.c)
add_library(edgewise_objects OBJECT ${sources})
target_link_libraries(edgewise_objects PUBLIC edgewise_internal)
set(objects $<TARGET_OBJECTS:edgewise_objects>)
include(src/kernels/cpu/variants.cmake)

add_library(edgewise_static STATIC ${objects})
target_link_libraries(edgewise_static PUBLIC edgewise_internal)

if(EDGEWISE_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
  file(GLOB binding CONFIGURE_DEPENDS python/binding/*.c)
  Python_add_library(_core MODULE USE_SABI 3.11 WITH_SOABI ${binding})
  target_link_libraries(_core PRIVATE edgewise_static)
  install(TARGETS _core DESTINATION edgewise COMPONENT python)
endif()

if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()

if(EDGEWISE_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()
