/* Compiles device/ with NVRTC, and keeps the results on disk. */
#ifndef EWI_CUDA_COMPILER_H
#define EWI_CUDA_COMPILER_H

#include "base/array.h"

/* Made by sources.cmake. */
extern const int ewi_cuda_source_count;
extern const char *const ewi_cuda_source_names[], *const ewi_cuda_source_texts[];

/* One build of a file, with the values of its macros. */
typedef struct {
    const char *file; /* in device/, without ".cu" */
    ew_dtype dtype;
    int vec, chunks;
    uint32_t settings;
} ewi_variant;

typedef struct {
    int (*version)(int *major, int *minor);
    const char *(*describe)(int result);
    int (*create)(void **program, const char *source, const char *name, int count,
                  const char *const *headers, const char *const *names);
    int (*compile)(void *program, int count, const char *const *options);
    int (*log_size)(void *program, size_t *size), (*log)(void *program, char *log);
    int (*cubin_size)(void *program, size_t *size), (*cubin)(void *program, char *cubin);
    int (*destroy)(void **program);
    uint64_t fingerprint; /* of its version and all the sources */
    char *cache_folder;   /* optional; free() it */
} ewi_compiler;

ew_status ewi_compiler_load(const char *library, const char *cache_folder, ewi_compiler *compiler,
                            ew_error *error);

/* Machine code for an architecture such as 90. Older drivers would refuse a newer compiler's PTX.
 */
ew_status ewi_cubin_of(const ewi_compiler *compiler, ewi_variant variant, int architecture,
                       ew_array *cubin, ew_error *error);

#endif
