/* NebulaGraph's Value, a Thrift union, as a cell of an Arrow column. */
#ifndef EWI_NEBULA_VALUES_H
#define EWI_NEBULA_VALUES_H

#include "edgewise/nebula.h"
#include "ingest/arrow_batch.h"
#include "ingest/thrift.h"

/* Sets the column's format and bits. */
void ewi_nebula_declare(ewi_arrow_column *column, ew_nebula_type type);

/* Reads one Value for each column of the batch. Sets *has_empty if a kept one is EMPTY. */
ew_status ewi_nebula_read_values(ewi_thrift *input, const uint8_t *types, ewi_arrow_batch *batch,
                                 int64_t row, bool *has_empty, ew_error *error);

#endif
