#ifndef EWI_ARRAY_H
#define EWI_ARRAY_H

#include "base/memory.h"

/* Declares an array that is released at the end of its scope. */
#define EWI_SCOPED_ARRAY(name) EWI_SCOPED(ew_array_release) ew_array name = {0}

static inline bool ewi_present(const ew_array *array) {
    return array->data || array->ndim;
}

/* Hands an array over, leaving nothing behind to release. */
static inline ew_array ewi_move(ew_array *array) {
    ew_array moved = *array;
    *array = (ew_array){0};
    return moved;
}

static inline bool ewi_is_vector(const ew_array *array, ew_dtype dtype) {
    return array->ndim == 1 && array->dtype == dtype;
}

static inline bool ewi_is_index_vector(const ew_array *array) {
    return ewi_is_vector(array, EW_INT32) || ewi_is_vector(array, EW_INT64);
}

static inline int64_t ewi_row_bytes(const ew_array *array) {
    return ew_array_width(array) * (int64_t)ew_dtype_size(array->dtype);
}

/* Reads and writes int32 or int64 indices. Pass a constant `wide` in hot loops. */
EWI_INLINE int64_t ewi_index_at(const void *indices, bool wide, int64_t at) {
    return wide ? ((const int64_t *)indices)[at] : ((const int32_t *)indices)[at];
}

EWI_INLINE void ewi_set_index(void *indices, bool wide, int64_t at, int64_t value) {
    if (wide)
        ((int64_t *)indices)[at] = value;
    else
        ((int32_t *)indices)[at] = (int32_t)value;
}

ew_status ewi_vector_create(ew_dtype dtype, int64_t length, ew_array *vector, ew_error *error);

/* A vector with every byte set to `byte`. */
ew_status ewi_vector_filled(ew_dtype dtype, int64_t length, int byte, ew_array *vector,
                            ew_error *error);

/* An array with `rows` rows of the same type and shape as those of `model`. */
ew_status ewi_array_like(const ew_array *model, int64_t rows, ew_array *array, ew_error *error);

/* Makes room for `rows` rows in an array from ew_array_create, keeping its content and length. */
ew_status ewi_array_reserve(ew_array *array, int64_t rows, ew_error *error);

/* The same, and sets the length. New rows are uninitialised. */
static inline ew_status ewi_array_resize(ew_array *array, int64_t rows, ew_error *error) {
    EWI_TRY(ewi_array_reserve(array, rows, error));
    array->shape[0] = rows;
    return EW_OK;
}

/* The bytes that the array's type and shape call for; an error if they make no sense. */
ew_status ewi_array_measure(const ew_array *array, int64_t *bytes, ew_error *error);

/* Where an array's buffer keeps its seal (seal.h), which only an array in a store has. */
typedef struct ewi_seal ewi_seal;
ewi_seal **ewi_seal_of(const ew_array *array);

/* The context that the array was adopted with, if that was with this `release`; otherwise NULL. */
void *ewi_array_context(const ew_array *array, void (*release)(void *context));

/* Whether ew_array_check still has work to do. */
bool ewi_array_unchecked(const ew_array *array);

/* The first place in an index vector whose value is outside [low, high), or -1. On all threads. */
int64_t ewi_first_outside(const ew_array *indices, int64_t low, int64_t high);

/* Checks that `values` is an int64 vector below `limit`, whose elements are each a `what`. */
ew_status ewi_check_numbers(const ew_array *values, int64_t limit, const char *what,
                            ew_error *error);

/* Whether an int64 vector starts at 0, never falls and ends at `last`. */
bool ewi_offsets_rise_to(const ew_array *offsets, int64_t last);

#endif
