#include "kernels/cuda/driver.h"

#include "kernels/cuda/library.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* From the driver's cuda.h. */
enum { OUT_OF_MEMORY = 2, L2_CACHE_SIZE = 38, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };
enum { MOST_BLOCKS_ALONG_Y = 65535 };

typedef struct module {
    ewi_variant variant;
    void *handle;
    struct module *next;
} module;

struct ew_cuda {
    int (*init)(unsigned flags);
    int (*describe)(int result, const char **text);
    int (*get_device)(int *device, int ordinal);
    int (*get_attribute)(int *value, int attribute, int device);
    int (*retain_context)(void **context, int device), (*release_context)(int device);
    int (*push_context)(void *context), (*pop_context)(void **context);
    int (*load_module)(void **handle, const void *cubin), (*unload_module)(void *handle);
    int (*get_function)(void **function, void *handle, const char *name);
    int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                  void *stream, void **parameters, void **extra);
    ewi_compiler compiler;
    int device, architecture, cache_bytes;
    void *context;
    _Atomic(module *) modules; /* only ever added to, so that reading needs no lock */
};

static ew_status checked(const ew_cuda *gpu, int result, const char *action, ew_error *error) {
    if (result == 0) return EW_OK;
    const char *text = NULL;
    gpu->describe(result, &text);
    ew_status status = result == OUT_OF_MEMORY ? EW_NO_MEMORY : EW_DEVICE;
    return EWI_FAIL(error, status, "CUDA error %d in %s: %s", result, action,
                    text ? text : "unknown");
}

#define CALL(function, ...) EWI_TRY(checked(gpu, gpu->function(__VA_ARGS__), #function, error))

static ew_status start(const ew_cuda_options *options, ew_cuda *gpu, ew_error *error) {
    const ewi_symbol symbols[] = {
        {"cuInit", &gpu->init},
        {"cuGetErrorString", &gpu->describe},
        {"cuDeviceGet", &gpu->get_device},
        {"cuDeviceGetAttribute", &gpu->get_attribute},
        {"cuDevicePrimaryCtxRetain", &gpu->retain_context},
        {"cuDevicePrimaryCtxRelease_v2", &gpu->release_context},
        {"cuCtxPushCurrent_v2", &gpu->push_context},
        {"cuCtxPopCurrent_v2", &gpu->pop_context},
        {"cuModuleLoadData", &gpu->load_module},
        {"cuModuleUnload", &gpu->unload_module},
        {"cuModuleGetFunction", &gpu->get_function},
        {"cuLaunchKernel", &gpu->launch},
        {0},
    };
    int major, minor;
    EWI_TRY(ewi_load_library(options->driver, symbols, error));
    EWI_TRY(ewi_compiler_load(options->compiler, options->cache_folder, &gpu->compiler, error));
    CALL(init, 0);
    CALL(get_device, &gpu->device, options->device);
    CALL(get_attribute, &major, CAPABILITY_MAJOR, gpu->device);
    CALL(get_attribute, &minor, CAPABILITY_MINOR, gpu->device);
    CALL(get_attribute, &gpu->cache_bytes, L2_CACHE_SIZE, gpu->device);
    gpu->architecture = 10 * major + minor;
    CALL(retain_context, &gpu->context, gpu->device);
    return EW_OK;
}

ew_status ew_cuda_open(const ew_cuda_options *options, ew_cuda **gpu, ew_error *error) {
    if (!(*gpu = ewi_calloc(1, sizeof **gpu, error))) return EW_NO_MEMORY;
    ew_status status = start(options, *gpu, error);
    if (status == EW_OK) return status;
    ew_cuda_close(*gpu);
    *gpu = NULL;
    return status;
}

void ew_cuda_close(ew_cuda *gpu) {
    if (!gpu) return;
    bool is_current = gpu->modules && gpu->push_context(gpu->context) == 0;
    for (module *next, *loaded = gpu->modules; loaded; loaded = next) {
        next = loaded->next;
        if (is_current) gpu->unload_module(loaded->handle);
        free(loaded);
    }
    if (is_current) gpu->pop_context(&(void *){NULL});
    if (gpu->context) gpu->release_context(gpu->device);
    free(gpu->compiler.cache_folder);
    free(gpu);
}

int64_t ewi_cuda_cache_bytes(const ew_cuda *gpu) {
    return gpu->cache_bytes;
}

static bool is_same(ewi_variant a, ewi_variant b) {
    return a.settings == b.settings && a.dtype == b.dtype && a.vec == b.vec &&
           a.chunks == b.chunks && strcmp(a.file, b.file) == 0;
}

/* Two threads may both load a module, which does no harm. */
static ew_status module_of(ew_cuda *gpu, ewi_variant variant, void **handle, ew_error *error) {
    for (const module *loaded = gpu->modules; loaded; loaded = loaded->next) {
        *handle = loaded->handle;
        if (is_same(loaded->variant, variant)) return EW_OK;
    }
    EWI_SCOPED_ARRAY(cubin);
    EWI_TRY(ewi_cubin_of(&gpu->compiler, variant, gpu->architecture, &cubin, error));
    CALL(load_module, handle, cubin.data);
    module *made = ewi_calloc(1, sizeof *made, error);
    if (!made) {
        gpu->unload_module(*handle);
        return EW_NO_MEMORY;
    }
    *made = (module){variant, *handle, gpu->modules};
    while (!atomic_compare_exchange_weak(&gpu->modules, &made->next, made)) {
    }
    return EW_OK;
}

static ew_status launch_in_context(const ew_cuda_queue *queue, ewi_kernel kernel, const char *name,
                                   ewi_cuda_grid *grid, ew_error *error) {
    ew_cuda *gpu = queue->gpu;
    int64_t columns = ewi_min(grid->columns, kernel.block_columns);
    int64_t items = EWI_BLOCK_THREADS / columns;
    int64_t along_x = ewi_ceil_div(grid->items, items);
    int64_t along_y = ewi_ceil_div(grid->columns, columns);
    if (along_x > INT32_MAX || along_y > MOST_BLOCKS_ALONG_Y)
        return EWI_FAIL(error, EW_INVALID,
                        "%" PRId64 " rows of %" PRIu32 " vectors are too many for a GPU",
                        grid->items, grid->columns);
    void *handle, *function;
    EWI_TRY(module_of(gpu, kernel.variant, &handle, error));
    CALL(get_function, &function, handle, name);
    CALL(launch, function, (unsigned)along_x, (unsigned)along_y, 1, (unsigned)columns,
         (unsigned)items, 1, 0, queue->stream, (void *[]){grid}, NULL);
    return EW_OK;
}

ew_status ewi_cuda_launch(const ew_cuda_queue *queue, ewi_kernel kernel, const char *name,
                          ewi_cuda_grid *grid, ew_error *error) {
    if (grid->items == 0 || grid->columns == 0) return EW_OK;
    /* The calling thread may have another GPU's context, or like autograd's, none yet. */
    const ew_cuda *gpu = queue->gpu;
    CALL(push_context, gpu->context);
    ew_status status = launch_in_context(queue, kernel, name, grid, error);
    int popped = gpu->pop_context(&(void *){NULL});
    if (status != EW_OK) return ewi_in_context(status, error, "the kernel %s", name);
    return checked(gpu, popped, "pop_context", error);
}
