/* The functions of a library that is loaded at run time. */
#ifndef EWI_CUDA_LIBRARY_H
#define EWI_CUDA_LIBRARY_H

#include "base/error.h"

typedef struct {
    const char *name;
    void *pointer; /* the address of a function pointer */
} ewi_symbol;

/* Sets the pointers of a list that ends with a zeroed item. The library stays loaded. */
ew_status ewi_load_library(const char *path, const ewi_symbol *symbols, ew_error *error);

#endif
