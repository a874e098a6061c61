#include "edgewise/batch.h"

#include "base/array.h"
#include "base/random.h"
#include "base/seal.h"
#include "batch/gather.h"
#include "batch/prefetch.h"
#include "batch/scaled.h"
#include "graph/columns.h"
#include "sample/sampler.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define EDGE_IDS_NAME "e_id"

enum {
    SHUFFLE_BATCH = -1,                 /* the batch number whose key shuffles the seeds */
    MOST_THREADS = EWI_IDLE_WORKSPACES, /* each holds a batch in memory */
};

/* A list that only grows, so that threads read it without a lock. */
typedef struct field_link {
    ew_field field;
    struct field_link *next;
} field_link;

struct ew_epoch {
    ew_epoch_options options;
    int64_t length;
    ew_array order; /* int64: positions in the seeds */
    ew_sampler *sampler;
    _Atomic(field_link *) fields;
    ewi_prefetcher *prefetcher;
};

static ew_status set_numbers(ew_columns *columns, const char *name, const ew_array *values,
                             ew_error *error) {
    return ew_columns_set(columns, &(ew_column){name, EW_NUMBERS, *values}, error);
}

static ew_status add_edge_ids(ew_relation *part, const ew_column **ids, ew_error *error) {
    if (ew_columns_get(&part->columns, EDGE_IDS_NAME, ids, NULL) == EW_OK) return EW_OK;
    EWI_SCOPED_ARRAY(values);
    EWI_TRY(ewi_gather_edge_ids(part->drawn_from, &part->origin, &values, error));
    EWI_TRY(set_numbers(&part->columns, EDGE_IDS_NAME, &values, error));
    return ew_columns_get(&part->columns, EDGE_IDS_NAME, ids, error);
}

static ew_status add_rows(const ew_field *field, const ew_array *rows, ew_columns *columns,
                          ew_error *error) {
    const ew_column *column = &field->column;
    EWI_SCOPED_ARRAY(values);
    if (ewi_present(&field->scaling.stretches)) {
        EWI_TRY(ew_gather_scaled(&column->values, rows, &field->scaling, &values, error));
        return set_numbers(columns, column->name, &values, error);
    }
    EWI_TRY(ew_gather(&column->values, rows, &values, error));
    return ew_columns_set(columns,
                          &(ew_column){column->name, column->kind, values, column->strings}, error);
}

static ew_status fill(const ew_field *field, ew_graph *batch, ew_error *error) {
    if (field->kind == EW_FIELD_NODE_COLUMN) {
        ew_node_set *nodes = &batch->node_sets[field->owner];
        return add_rows(field, &nodes->origin, &nodes->columns, error);
    }
    ew_relation *relation = &batch->relations[field->owner];
    if (field->kind == EW_FIELD_EDGE_INDEX) {
        EWI_SCOPED_ARRAY(edge_index);
        EWI_TRY(ew_adjacency_to_coo(relation->adjacency, EW_INT64, &edge_index, error));
        return set_numbers(&batch->columns, field->column.name, &edge_index, error);
    }
    const ew_column *ids;
    EWI_TRY(add_edge_ids(relation, &ids, error));
    if (field->kind == EW_FIELD_EDGE_IDS) return EW_OK;
    return add_rows(field, &ids->values, &relation->columns, error);
}

/* Where a batch starts in the order. Those past the epoch's end are empty. */
static int64_t first_seed(const ew_epoch *epoch, int64_t number) {
    const int64_t *cuts = epoch->options.cuts.data;
    number = ewi_min(number, epoch->length);
    return cuts ? cuts[number] : ewi_min(number * epoch->options.batch_size, epoch->order.shape[0]);
}

/* Turns count up from `first_batch`, and each is `world_size` batches after the one before. */
static ew_status make_batch(void *context, int64_t turn, ew_graph *batch, ew_error *error) {
    const ew_epoch *epoch = context;
    const ew_epoch_options *options = &epoch->options;
    int64_t number =
        options->first_batch + (turn - options->first_batch) * options->world_size + options->rank;
    int64_t first = first_seed(epoch, number), count = first_seed(epoch, number + 1) - first;
    EWI_SCOPED_ARRAY(input_id);
    EWI_SCOPED_ARRAY(seeds);
    EWI_TRY(ewi_vector_create(EW_INT64, count, &input_id, error));
    memcpy(input_id.data, (const int64_t *)epoch->order.data + first, ew_array_bytes(&input_id));
    EWI_TRY(ew_gather(&options->seeds, &input_id, &seeds, error));

    uint64_t key = ew_batch_key(options->seed, options->epoch, number);
    EWI_TRY(ew_sampler_sample(epoch->sampler, &seeds, key, batch, error));
    for (const field_link *link = epoch->fields; link; link = link->next)
        EWI_TRY(fill(&link->field, batch, error));
    const ew_column *own;
    if (ew_columns_get(&batch->columns, "input_id", &own, NULL) == EW_OK) return EW_OK;
    return set_numbers(&batch->columns, "input_id", &input_id, error);
}

static ew_status check_field(const ew_graph *graph, const ew_field *field, ew_error *error) {
    bool of_nodes = field->kind == EW_FIELD_NODE_COLUMN;
    if ((unsigned)field->kind > EW_FIELD_EDGE_INDEX || field->owner < 0 ||
        field->owner >= (of_nodes ? graph->num_node_sets : graph->num_relations))
        return EWI_FAIL(error, EW_INVALID, "there is no field of kind %d for type %d", field->kind,
                        field->owner);
    if (field->kind != EW_FIELD_EDGE_IDS && !field->column.name)
        return EWI_FAIL(error, EW_INVALID, "a field needs the name of its column");
    if (!of_nodes && field->kind != EW_FIELD_EDGE_COLUMN) return EW_OK;
    if (!of_nodes && strcmp(field->column.name, EDGE_IDS_NAME) == 0)
        return EWI_FAIL(error, EW_INVALID, "in a batch, '%s' names the edge ids", EDGE_IDS_NAME);
    int64_t rows = of_nodes ? graph->node_sets[field->owner].count
                            : ew_adjacency_csc(graph->relations[field->owner].adjacency)->num_edges;
    EWI_TRY(ewi_column_check_shape(&field->column, rows, error));
    return ewi_expect_rows(&field->column.values, 0, error);
}

ew_status ew_epoch_add_field(ew_epoch *epoch, const ew_field *field, ew_error *error) {
    EWI_TRY(check_field(&epoch->sampler->topology, field, error));
    EWI_MEMORY field_link *link = ewi_calloc(1, sizeof *link, error);
    if (!link) return EW_NO_MEMORY;
    *link = (field_link){{field->kind, field->owner}, epoch->fields};
    if (field->column.name) EWI_TRY(ewi_column_copy(&field->column, &link->field.column, error));
    link->field.scaling = ewi_scaling_retain(&field->scaling);
    while (!atomic_compare_exchange_weak(&epoch->fields, &link->next, link)) {
    }
    link = NULL;
    return EW_OK;
}

ew_status ew_epoch_order(int64_t count, bool shuffle, uint64_t seed, int64_t epoch, ew_array *order,
                         ew_error *error) {
    EWI_TRY(ewi_vector_create(EW_INT64, count, order, error));
    int64_t *positions = order->data;
    uint64_t stream = ew_batch_key(seed, epoch, SHUFFLE_BATCH);
    for (int64_t at = 0; at < count; at++) {
        int64_t other = shuffle ? ewi_random_below(&stream, at + 1) : at;
        positions[at] = other < at ? positions[other] : at;
        positions[other] = at;
    }
    return EW_OK;
}

static ew_status count_batches(const ew_epoch_options *options, int64_t *length, ew_error *error) {
    int64_t count = options->seeds.shape[0], size = options->batch_size;
    const ew_array *cuts = &options->cuts;
    if (ewi_present(cuts)) {
        if (!ewi_is_vector(cuts, EW_INT64) || !cuts->shape[0] || !ewi_offsets_rise_to(cuts, count))
            return EWI_FAIL(error, EW_INVALID, "cuts must rise from 0 to the count of seeds");
        *length = ewi_max(cuts->shape[0] - 1 - options->drop_last, 0);
        return EW_OK;
    }
    if (size < 1)
        return EWI_FAIL(error, EW_INVALID, "the batch size must be at least 1, not %" PRId64, size);
    *length = count / size + (count % size && !options->drop_last);
    return EW_OK;
}

static ew_status start(ew_epoch *epoch, ew_error *error) {
    const ew_epoch_options *options = &epoch->options;
    EWI_TRY(count_batches(options, &epoch->length, error));
    if (options->first_batch < 0 || options->first_batch > epoch->length)
        return EWI_FAIL(error, EW_INVALID, "cannot start at batch %" PRId64 " of %" PRId64,
                        options->first_batch, epoch->length);
    if (options->rank < 0 || options->rank >= options->world_size)
        return EWI_FAIL(error, EW_INVALID, "there is no rank %d among %d", options->rank,
                        options->world_size);
    int64_t left = epoch->length - options->first_batch;
    int64_t steps = (left + options->world_size - 1) / options->world_size;
    int wanted = options->threads > 0 ? options->threads : ew_get_num_threads();
    int threads = (int)ewi_min(ewi_min(wanted, MOST_THREADS), steps);
    EWI_TRY(ewi_sampler_check_seeds(epoch->sampler, &options->seeds, error));
    for (int32_t at = 0; at < options->num_fields; at++)
        EWI_TRY(ew_epoch_add_field(epoch, &options->fields[at], error));
    EWI_TRY(ew_epoch_order(options->seeds.shape[0], options->shuffle, options->seed, options->epoch,
                           &epoch->order, error));
    return ewi_prefetcher_start(threads, options->first_batch, options->first_batch + steps,
                                make_batch, epoch, &epoch->prefetcher, error);
}

ew_status ew_epoch_start(ew_sampler *sampler, const ew_epoch_options *options, ew_epoch **epoch,
                         ew_error *error) {
    ew_epoch *made = *epoch = ewi_calloc(1, sizeof *made, error);
    if (!made) return EW_NO_MEMORY;
    made->options = *options;
    if (!options->world_size) made->options.world_size = 1;
    ew_array_retain(&options->seeds);
    ew_array_retain(&options->cuts);
    made->sampler = sampler;
    sampler->references++;
    ew_status status = start(made, error);
    if (status != EW_OK) {
        ew_epoch_release(made);
        *epoch = NULL;
    }
    return status;
}

int64_t ew_epoch_length(const ew_epoch *epoch) {
    return epoch->length;
}

bool ew_epoch_wait(ew_epoch *epoch, int milliseconds) {
    return ewi_prefetcher_wait(epoch->prefetcher, milliseconds);
}

ew_status ew_epoch_next(ew_epoch *epoch, ew_graph *batch, ew_error *error) {
    return ewi_prefetcher_next(epoch->prefetcher, batch, error);
}

void ew_epoch_release(ew_epoch *epoch) {
    if (!epoch || ewi_prefetcher_orphaned(epoch->prefetcher)) return;
    ewi_prefetcher_stop(epoch->prefetcher);
    ew_sampler_release(epoch->sampler);
    for (field_link *link = epoch->fields, *next; link; link = next) {
        next = link->next;
        ewi_column_release(&link->field.column);
        ewi_scaling_release(&link->field.scaling);
        free(link);
    }
    ew_array_release(&epoch->options.seeds);
    ew_array_release(&epoch->options.cuts);
    ew_array_release(&epoch->order);
    free(epoch);
}
