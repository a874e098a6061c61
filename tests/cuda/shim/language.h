/* Makes a kernel's source plain C. Its settings are a variable, so that few builds serve all. */
#ifndef SHIM_LANGUAGE_H
#define SHIM_LANGUAGE_H

#include "warps.h"

#include <math.h>
#include <stdbool.h>

#define __device__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shfl_xor_sync (real) shim_shuffle
#define KERNEL static void
#define SETTINGS shim_settings

#include "kernels/cuda/device/util.h"

typedef union {
    uint32_t bits;
    float value;
} shim_float;

typedef union {
    uint16_t bits;
    _Float16 value;
} shim_half;

#define __uint_as_float(from) ((shim_float){.bits = (from)}.value)
#define __float_as_uint(from) ((shim_float){.value = (from)}.bits)
#define from_float16(from) ((float)(shim_half){.bits = (from)}.value)
#define to_float16(from) ((shim_half){.value = (_Float16)(from)}.bits)

#endif
