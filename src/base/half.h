/* The 16-bit floats, widened exactly and without a branch, so that loops over them vectorise. */
#ifndef EWI_HALF_H
#define EWI_HALF_H

#include "base/util.h"

typedef union {
    uint32_t bits;
    float value;
} ewi_float_bits;

EWI_INLINE float ewi_from_bfloat16(uint16_t half) {
    return (ewi_float_bits){(uint32_t)half << 16}.value;
}

EWI_INLINE float ewi_from_float16(uint16_t half) {
    int32_t size = half & 0x7FFF;
    uint32_t is_subnormal = -(uint32_t)(size < 0x0400), is_special = -(uint32_t)(size >= 0x7C00);
    uint32_t normal = (((uint32_t)size << 13) + ((127 - 15) << 23)) | (is_special & 0x7F800000);
    uint32_t subnormal = (ewi_float_bits){.value = (float)size * 0x1p-24F}.bits;
    uint32_t sign = (uint32_t)(half & 0x8000) << 16;
    return (ewi_float_bits){sign | (is_subnormal & subnormal) | (~is_subnormal & normal)}.value;
}

#endif
