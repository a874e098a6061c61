# Puts the text that NVRTC compiles into the library, under the names that it is included by.
file(GLOB device_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/device/*)
list(APPEND device_files ${CMAKE_CURRENT_LIST_DIR}/arguments.h ${PROJECT_SOURCE_DIR}/src/base/random.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${device_files})

list(LENGTH device_files count)
foreach(path IN LISTS device_files)
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/src ${path})
  string(REPLACE kernels/cuda/device/util.h base/util.h name ${name})
  file(READ ${path} text HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" text ${text})
  string(APPEND device_names "\"${name}\",\n")
  string(APPEND device_texts "\"${text}\",\n")
endforeach()

file(CONFIGURE OUTPUT cuda_sources.c @ONLY CONTENT [[
#include "kernels/cuda/compiler.h"
const int ewi_cuda_source_count = @count@;
const char *const ewi_cuda_source_names[] = {@device_names@};
const char *const ewi_cuda_source_texts[] = {@device_texts@};
]])
file(GLOB host_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
target_sources(edgewise_objects PRIVATE ${host_files} ${PROJECT_BINARY_DIR}/cuda_sources.c)
