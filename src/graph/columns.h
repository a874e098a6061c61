#ifndef EWI_COLUMNS_H
#define EWI_COLUMNS_H

#include "edgewise/graph.h"

#define EWI_ANY_ROWS (-1)

/* A column that owns its name and holds references to the same arrays. */
ew_status ewi_column_copy(const ew_column *column, ew_column *copy, ew_error *error);
void ewi_column_release(ew_column *column);

/* Checks of types and lengths, which read no content. */
ew_status ewi_strings_check_shape(const ew_strings *strings, ew_error *error);
ew_status ewi_column_check_shape(const ew_column *column, int64_t rows, ew_error *error);

/* Checks all content of a column whose shape is right. */
ew_status ewi_column_verify(const ew_column *column, ew_error *error);

#endif
