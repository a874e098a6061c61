/* Any bytes as a store, as Graph-Learn's records or as a cell's text. The sanitizers are the judge.
 * The linker makes every checksum 0, so that changes reach the code behind them. */
#ifndef EWI_FUZZ_PARSERS_H
#define EWI_FUZZ_PARSERS_H

#include "base/file.h"
#include "edgewise/batch.h"
#include "edgewise/dictionary.h"
#include "edgewise/kernels.h"
#include "edgewise/neighbors.h"
#include "edgewise/records.h"
#include "edgewise/sets.h"
#include "edgewise/store.h"
#include "graph/adjacency.h"
#include "ingest/text.h"
#include "sample/sampler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STORE_PATH "fuzzed.ew"

enum { GRAPH_SAMPLE, SET_SAMPLE, RECORDS_SAMPLE, TIME_SAMPLE, LIST_SAMPLE, SAMPLES };
enum { MOST_NODES = 1 << 16, MOST_WIDTH = 1 << 10 }; /* a store may claim more, and be right */

uint64_t __wrap_ewi_hash(void) {
    return 0;
}

uint64_t __wrap_ewi_checksum(void) {
    return 0;
}

static inline ew_status save_sample(bool as_set, ew_error *error) {
    ew_array src = {(int32_t[]){1, 2, 0, 2}, NULL, EW_INT32, 1, {4}}, dst = src;
    ew_array x = {(float[]){1, 2, 3, 4, 7, 8}, NULL, EW_FLOAT32, 2, {3, 2}};
    ew_array codes = {(int64_t[]){2, -1, 0}, NULL, EW_INT64, 1, {3}};
    ew_strings texts = {{(int64_t[]){0, 1, 3, 7}, NULL, EW_INT64, 1, {4}},
                        {"abcdefg", NULL, EW_UINT8, 1, {7}}};
    dst.data = (int32_t[]){2, 0, 2, 1};
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *edges = NULL;
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    EWI_SCOPED(ew_graph_release) ew_graph set = {0};
    EWI_TRY(ew_adjacency_from_coo(&src, &dst, 3, 3, &edges, error));
    EWI_TRY(ew_graph_add_nodes(&graph, "a", 3, error));
    EWI_TRY(ew_graph_add_nodes(&graph, "b", 3, error));
    EWI_TRY(ew_graph_add_relation(&graph, 1, "e", 0, edges, error));
    EWI_TRY(ew_dictionary_from_text(&texts, &graph.node_sets[0].ids, error));
    EWI_TRY(ew_dictionary_from_numbers(&codes, &graph.node_sets[1].ids, error));
    EWI_TRY(ew_columns_set(&graph.node_sets[1].columns, &(ew_column){"x", EW_NUMBERS, x}, error));
    EWI_TRY(ew_columns_set(&graph.node_sets[0].columns, &(ew_column){"t", EW_TEXT, codes, texts},
                           error));
    EWI_TRY(ew_columns_set(&graph.relations[0].columns, &(ew_column){"w", EW_NUMBERS, src}, error));
    EWI_TRY(ew_set_join((ew_graph[]){graph, graph}, 2, 0, NULL, &set, error));
    (void)remove(STORE_PATH);
    return ew_store_save(as_set ? &set : &graph, STORE_PATH, error);
}

/* Writes a valid input, and returns its size. */
static inline size_t write_sample(int sample, uint8_t *input, size_t most) {
    const char *texts[] = {"7\t1.5e3\t-2:x:y\r\n\n9\t.5\t3:\xe4\xb8\xad:z\n",
                           "2024-02-29T10:11:12.5+01:30", "[1, -2.5e-3 nan]"};
    EWI_SCOPED_ARRAY(file);
    if (sample <= SET_SAMPLE && (save_sample(sample == SET_SAMPLE, NULL) != EW_OK ||
                                 ewi_map_file(STORE_PATH, &file, NULL) != EW_OK))
        abort();
    const void *bytes = sample <= SET_SAMPLE ? file.data : texts[sample - RECORDS_SAMPLE];
    size_t size = sample <= SET_SAMPLE ? (size_t)file.shape[0] : strlen(bytes);
    memcpy(input, bytes, size = size < most ? size : most);
    return size;
}

static inline ew_status use_nodes(const ew_node_set *nodes) {
    ew_array ids = {(int64_t[]){0, 2, -1}, NULL, EW_INT64, 1, {3}}, first = ids;
    first.shape[0] = 1;
    EWI_SCOPED_ARRAY(found);
    EWI_TRY(ew_dictionary_find_numbers(&nodes->ids, nodes->count, &ids, &found, NULL));
    for (int32_t at = 0; at < nodes->columns.count; at++) {
        const ew_column *column = &nodes->columns.items[at];
        EWI_SCOPED_ARRAY(rows);
        EWI_TRY(ew_strings_check(&column->strings, NULL));
        EWI_TRY(ew_gather(&column->values, &first, &rows, NULL));
    }
    return EW_OK;
}

static inline ew_status use_relation(const ew_graph *graph, const ew_relation *relation) {
    EWI_SCOPED_ARRAY(list);
    EWI_SCOPED_ARRAY(sums);
    ew_adjacency *reversed;
    const ew_column *x;
    EWI_TRY(ew_adjacency_to_coo(relation->adjacency, EW_INT64, &list, NULL));
    EWI_TRY(ew_adjacency_reversed(relation->adjacency, &reversed, NULL));
    EWI_TRY(ew_columns_get(&graph->node_sets[relation->src_type].columns, "x", &x, NULL));
    if (ew_array_width(&x->values) > MOST_WIDTH) return EW_INVALID;
    return ew_gspmm(relation->adjacency, EW_COPY_LHS, EW_SUM, &x->values, NULL, &sums, NULL, NULL);
}

static inline ew_status draw_from(const ew_graph *graph, bool as_set) {
    ew_array seeds = {(int64_t[]){1, 0}, NULL, EW_INT64, 1, {2}};
    ew_neighbor_options options = {1, (int64_t[]){2, 2, 2, 2}, .subgraph_type = EW_BIDIRECTIONAL};
    EWI_SCOPED(ewi_sampler_release_at) ew_sampler *sampler = NULL;
    EWI_SCOPED(ew_graph_release) ew_graph batch = {0};
    if (graph->num_relations > 4) return EW_INVALID;
    EWI_TRY(as_set ? ew_set_sampler_create(graph, &sampler, NULL)
                   : ew_neighbor_sampler_create(graph, &options, &sampler, NULL));
    return ew_sampler_sample(sampler, &seeds, 0, &batch, NULL);
}

/* Without verifying it first, as users do. Returns how many uses succeeded. */
static inline int try_store(const uint8_t *input, size_t size) {
    FILE *file = fopen(STORE_PATH, "wb");
    if (!file || fwrite(input, 1, size, file) != size || fclose(file)) abort();
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    if (ew_store_open(STORE_PATH, &graph, NULL) != EW_OK) return 0;
    int successes = ew_store_verify(STORE_PATH, NULL) == EW_OK;
    for (int32_t type = 0; type < graph.num_node_sets; type++) {
        if (graph.node_sets[type].count > MOST_NODES) return successes;
        successes += use_nodes(&graph.node_sets[type]) == EW_OK;
    }
    for (int32_t index = 0; index < graph.num_relations; index++)
        successes += use_relation(&graph, &graph.relations[index]) == EW_OK;
    return successes + (draw_from(&graph, false) == EW_OK) + (draw_from(&graph, true) == EW_OK);
}

static inline int try_text(const char *bytes, int64_t size) {
    const int64_t kinds[] = {EW_RECORD_INT64, EW_RECORD_FLOAT, EW_RECORD_INT32, 97, EW_RECORD_TEXT};
    int successes = 0;
    for (int skips = 0; skips < 2; skips++) {
        EWI_SCOPED(ew_records_release) ew_records records = {0};
        ew_record_format format = {kinds, 2, 3, ":;", 1, skips};
        successes += ew_parse_records(bytes, size, &format, &records, NULL) == EW_OK && !skips;
    }
    ewi_id text = {bytes, size};
    float values[2];
    int64_t number;
    return successes + ewi_parse_feature(text, ',', values) + ewi_id_number(text, &number) +
           (ewi_parse_list(text, values, 2) >= 0) + ewi_parse_time(text, NULL, &number) +
           ewi_parse_time(text, "%d/%m/%Y %H:%M %z", &number);
}

static inline int try_parsing(const uint8_t *input, size_t size) {
    bool is_store = size >= 4 && memcmp(input, "EDGE", 4) == 0;
    return is_store ? try_store(input, size) : try_text((const char *)input, (int64_t)size);
}

#endif
