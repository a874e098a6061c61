/* The way from a Thrift message down to its rows. In NebulaGraph's interface, with field ids:
 *
 *   result            { 0: ExecutionResponse or ScanResponse }
 *   ExecutionResponse { 1: error code, 3: DataSet }
 *   ScanResponse      { 1: { 1: list of failed parts }, 2: DataSet }
 *   DataSet           { 1: list of column names, 2: list of Row }
 *   Row               { 1: list of Value } */
#include "ingest/nebula_values.h"

enum { RESPONSE = 0, OUTCOME = 1, FAILED_PARTS = 1, GRAPHD_DATA = 3, STORAGED_DATA = 2 };
enum { COLUMN_NAMES = 1, ROWS = 2, VALUES = 1 };

typedef struct {
    ewi_thrift input;
    ew_nebula_service service;
    const uint8_t *types;
    ewi_arrow_batch batch;
    ew_array has_empty;
    const uint8_t *data_begin, *data_end;
    bool reports_failure;
} decoder;

static void release_decoder(decoder *self) {
    ewi_arrow_batch_release(&self->batch);
    ew_array_release(&self->has_empty);
}

static ew_status read_names(decoder *self, ewi_thrift_field field, ew_error *error) {
    int64_t count = ewi_thrift_list(&self->input, field, EWI_THRIFT_BINARY);
    if (count && count != self->batch.num_columns)
        return EWI_FAIL(error, EW_INVALID, "the reply has %" PRId64 " columns, not %" PRId64, count,
                        self->batch.num_columns);
    for (int64_t at = 0; at < count; at++) {
        ewi_thrift_binary name = ewi_thrift_read_binary(&self->input);
        if (!ewi_is_utf8(name.bytes, name.size))
            return EWI_FAIL(error, EW_INVALID, "the name of column %" PRId64 " is not UTF-8", at);
        self->batch.columns[at].name = name.bytes;
        self->batch.columns[at].name_size = name.size;
    }
    return EW_OK;
}

static ew_status read_row(decoder *self, int64_t row, ew_error *error) {
    ewi_thrift *input = &self->input;
    bool has_values = false;
    for (ewi_thrift_field field = {0}; ewi_thrift_next(input, &field);) {
        if (field.id != VALUES) {
            ewi_thrift_skip(input, field.type);
            continue;
        }
        if (has_values) ewi_thrift_fail(input, "has a row with two lists of values");
        has_values = true;
        int64_t count = ewi_thrift_list(input, field, EWI_THRIFT_STRUCT);
        if (count != self->batch.num_columns)
            return EWI_FAIL(error, EW_INVALID,
                            "row %" PRId64 " of the reply has %" PRId64 " columns, not %" PRId64,
                            row, count, self->batch.num_columns);
        EWI_TRY(ewi_nebula_read_values(input, self->types, &self->batch, row,
                                       (bool *)self->has_empty.data + row, error));
    }
    if (!has_values) ewi_thrift_fail(input, "has a row with no list of values");
    return EW_OK;
}

static ew_status read_rows(decoder *self, int64_t count, ew_error *error) {
    if (ewi_present(&self->has_empty)) ewi_thrift_fail(&self->input, "has two lists of rows");
    /* Each cell takes a byte at least, so a false count cannot claim much memory. */
    if (count && self->batch.num_columns > (self->input.end - self->input.at) / count)
        ewi_thrift_fail(&self->input, "is too short for its rows and columns");
    if (self->input.fault) return EW_OK;
    EWI_TRY(ewi_arrow_batch_allocate(&self->batch, count, error));
    EWI_TRY(ewi_vector_filled(EW_BOOL, count, false, &self->has_empty, error));
    for (int64_t row = 0; row < count && !self->input.fault; row++)
        EWI_TRY(read_row(self, row, error));
    return EW_OK;
}

static ew_status read_data_set(decoder *self, ew_error *error) {
    ewi_thrift *input = &self->input;
    for (ewi_thrift_field field = {0}; ewi_thrift_next(input, &field);) {
        if (field.id == COLUMN_NAMES)
            EWI_TRY(read_names(self, field, error));
        else if (field.id == ROWS)
            EWI_TRY(read_rows(self, ewi_thrift_list(input, field, EWI_THRIFT_STRUCT), error));
        else
            ewi_thrift_skip(input, field.type);
    }
    return ewi_present(&self->has_empty) ? EW_OK : read_rows(self, 0, error);
}

static bool read_whether_failed(ewi_thrift *input, ew_nebula_service service, int type) {
    if (service == EW_NEBULA_GRAPHD)
        return ewi_thrift_expect(input, type, EWI_THRIFT_I32) && ewi_thrift_integer(input) != 0;
    bool failed = false;
    ewi_thrift_expect(input, type, EWI_THRIFT_STRUCT);
    for (ewi_thrift_field field = {0}; ewi_thrift_next(input, &field);) {
        ewi_thrift ahead = *input;
        if (field.id == FAILED_PARTS)
            failed |= ewi_thrift_list(&ahead, field, EWI_THRIFT_STRUCT) > 0;
        if (ahead.fault) ewi_thrift_fail(input, ahead.fault);
        ewi_thrift_skip(input, field.type);
    }
    return failed;
}

static ew_status read_response(decoder *self, ew_error *error) {
    ewi_thrift *input = &self->input;
    int data_id = self->service == EW_NEBULA_GRAPHD ? GRAPHD_DATA : STORAGED_DATA;
    bool has_outcome = false;
    for (ewi_thrift_field field = {0}; ewi_thrift_next(input, &field);) {
        if (field.id == OUTCOME) {
            has_outcome = true;
            self->reports_failure |= read_whether_failed(input, self->service, field.type);
        } else if (field.id == data_id) {
            ewi_thrift_expect(input, field.type, EWI_THRIFT_STRUCT);
            if (self->data_begin) ewi_thrift_fail(input, "has two data sets");
            self->data_begin = input->at;
            /* What comes with a failure may have any shape, and must not hide that failure. */
            if (self->reports_failure)
                ewi_thrift_skip(input, EWI_THRIFT_STRUCT);
            else
                EWI_TRY(read_data_set(self, error));
            self->data_end = input->at;
        } else {
            ewi_thrift_skip(input, field.type);
        }
    }
    if (!has_outcome) ewi_thrift_fail(input, "does not say whether it succeeded");
    return EW_OK;
}

static ew_status read_message(decoder *self, ew_error *error) {
    ewi_thrift *input = &self->input;
    bool is_reply = ewi_thrift_begin_reply(input), has_response = false;
    for (ewi_thrift_field field = {0}; ewi_thrift_next(input, &field);) {
        if (!is_reply || field.id != RESPONSE) {
            ewi_thrift_skip(input, field.type);
            continue;
        }
        if (has_response) ewi_thrift_fail(input, "has two responses");
        has_response = true;
        ewi_thrift_expect(input, field.type, EWI_THRIFT_STRUCT);
        EWI_TRY(read_response(self, error));
    }
    if (input->at != input->end) ewi_thrift_fail(input, "goes on after its end");
    return EW_OK;
}

static ew_status declare_columns(decoder *self, int64_t count, ew_error *error) {
    self->batch.columns = ewi_calloc((size_t)count, sizeof *self->batch.columns, error);
    if (!self->batch.columns) return EW_NO_MEMORY;
    self->batch.num_columns = count;
    for (int64_t at = 0; at < count; at++) {
        if (self->types[at] >= EW_NEBULA_TYPE_COUNT)
            return EWI_FAIL(error, EW_INVALID, "%d is no column type", self->types[at]);
        ewi_nebula_declare(&self->batch.columns[at], self->types[at]);
    }
    return EW_OK;
}

ew_status ew_nebula_decode(const void *message, int64_t size, ew_nebula_service service,
                           const uint8_t *types, int64_t num_columns, ew_nebula_reply *reply,
                           ew_error *error) {
    *reply = (ew_nebula_reply){0};
    if (size <= 0 || size > INT32_MAX) /* which text's offsets could not hold */
        return EWI_FAIL(error, EW_INVALID, "the reply cannot be %" PRId64 " bytes long", size);
    if (num_columns < 0)
        return EWI_FAIL(error, EW_INVALID, "there cannot be %" PRId64 " columns", num_columns);
    const uint8_t *start = message;
    EWI_SCOPED(release_decoder) decoder self = {{start, start + size}, service, types};
    EWI_TRY(declare_columns(&self, num_columns, error));
    ew_status status = read_message(&self, error);
    /* Whatever else went wrong after a fault followed from it. */
    if (self.input.fault)
        return EWI_FAIL(error, EW_INVALID, "the reply %s, at byte %td of %" PRId64,
                        self.input.fault, self.input.fault_at - start, size);
    if (status != EW_OK || !self.data_begin) return status;
    reply->data_begin = self.data_begin - start;
    reply->data_end = self.data_end - start;
    if (self.reports_failure) return EW_OK;
    reply->has_empty = ewi_move(&self.has_empty);
    status = ewi_arrow_batch_export(&self.batch, &reply->schema, &reply->rows, error);
    if (status != EW_OK) ew_nebula_reply_release(reply);
    return status;
}

void ew_nebula_reply_release(ew_nebula_reply *reply) {
    if (!reply) return;
    if (reply->schema.release) reply->schema.release(&reply->schema);
    if (reply->rows.release) reply->rows.release(&reply->rows);
    ew_array_release(&reply->has_empty);
    *reply = (ew_nebula_reply){0};
}
