#include "kernels/cuda/library.h"

#include <dlfcn.h>
#include <string.h>

ew_status ewi_load_library(const char *path, const ewi_symbol *symbols, ew_error *error) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) return EWI_FAIL(error, EW_DEVICE, "the CUDA kernels need %s", dlerror());
    for (; symbols->name; symbols++) {
        void *function = dlsym(library, symbols->name);
        if (!function) return EWI_FAIL(error, EW_DEVICE, "%s lacks %s", path, symbols->name);
        memcpy(symbols->pointer, (const void *)&function, sizeof function);
    }
    return EW_OK;
}
