#include "ingest/halves.h"

#include <float.h>
#include <math.h>
#include <string.h>

ew_dtype ewi_dtype_of(ew_precision precision) {
    return precision == EW_AS_FLOAT16    ? EW_FLOAT16
           : precision == EW_AS_BFLOAT16 ? EW_BFLOAT16
                                         : EW_FLOAT32;
}

float ewi_largest_storable(ew_precision precision) {
    return precision == EW_AS_FLOAT16    ? 0x1.FFDFFEp15F
           : precision == EW_AS_BFLOAT16 ? 0x1.FEFFFEp127F
                                         : FLT_MAX;
}

EWI_INLINE uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

EWI_INLINE uint32_t without_low_bits(uint32_t bits, int dropped) {
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

EWI_INLINE uint16_t to_float16(float value) {
    float size = fabsf(value);
    uint32_t normal = without_low_bits(bits_of(size) - ((127U - 15) << 23), 13);
    /* The sum's last bit is worth 2^-24, as a subnormal float16's is, so adding does the rounding.
     */
    uint32_t subnormal = bits_of(size + 0.5F) - bits_of(0.5F);
    uint32_t is_tiny = -(uint32_t)(bits_of(size) < bits_of(0x1p-14F));
    return (uint16_t)((subnormal & is_tiny) | (normal & ~is_tiny) | (bits_of(value) >> 31 << 15));
}

ew_status ewi_round_features(const ew_spill *spill, ew_precision precision, ew_array *values,
                             ew_error *error) {
    if (precision == EW_AS_FLOAT32) return EW_OK;
    ew_array model = *values;
    model.dtype = ewi_dtype_of(precision);
    EWI_SCOPED_ARRAY(halves);
    EWI_TRY(ewi_spillable_like(spill, &model, values->shape[0], &halves, error));
    EWI_PASS(pass, values, &halves);
    while (ewi_pass_next(&pass, error)) {
        const float *from = pass.in.data;
        uint16_t *to = pass.out.data;
        for (int64_t at = 0, count = pass.count * ew_array_width(values); at < count; at++)
            to[at] = precision == EW_AS_FLOAT16 ? to_float16(from[at])
                                                : (uint16_t)without_low_bits(bits_of(from[at]), 16);
    }
    EWI_TRY(pass.status);
    ew_array_release(values);
    *values = ewi_move(&halves);
    return EW_OK;
}
