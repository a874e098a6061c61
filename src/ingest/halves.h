/* Features in 16 bits. */
#ifndef EWI_HALVES_H
#define EWI_HALVES_H

#include "base/spill.h"
#include "edgewise/ingest.h"

ew_dtype ewi_dtype_of(ew_precision precision);

/* The largest float32 that does not round to infinity. */
float ewi_largest_storable(ew_precision precision);

/* Replaces a float32 array of such values by the nearest ones, ties to even. */
ew_status ewi_round_features(const ew_spill *spill, ew_precision precision, ew_array *values,
                             ew_error *error);

#endif
