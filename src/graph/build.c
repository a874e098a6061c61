/* An edge list to CSC, by a stable sort on the destination in two levels.
 *
 * A direct counting sort would miss the cache on every edge. So chunks of the list first deal
 * their edges into buckets of neighbouring destinations, few enough that each bucket's write
 * position stays in cache. A bucket's place in the result is already its final one, and it is
 * small enough to be sorted there through a cached copy. */
#include "base/parallel.h"
#include "graph/adjacency.h"

#include <string.h>

enum {
    BUCKET_EDGES = 1 << 14, /* aimed for, until there would be more than MOST_BUCKETS */
    MOST_BUCKETS = 1 << 10,
    MOST_ROW_BITS = 16, /* a row's number within its bucket is a uint16_t */
    SMALLEST_CHUNK = 1 << 16,
    CHUNKS_PER_THREAD = 4,
    GROUP = 8,
    CURSOR_GAP = 512, /* between two chunks' cursors, or one core would prefetch the other's */
};

/* Runs the call with `at` and a constant `size` for each group of edges. A group does all its loads
 * before its scattered stores, since many CPUs hold a load back until earlier stores' addresses are
 * known. */
#define IN_GROUPS(begin, end, call)                                                                \
    do {                                                                                           \
        int64_t at = (begin);                                                                      \
        for (const int size = GROUP; at + size <= (end); at += size)                               \
            (call);                                                                                \
        for (const int size = 1; at < (end); at++)                                                 \
            (call);                                                                                \
    } while (0)

typedef struct {
    const void *src, *dst;
    bool wide_nodes, wide_ids;
    ew_csc csc;
    int row_bits;
    int64_t buckets, chunk_edges, chunks, largest_bucket;
    ew_array cursors; /* per chunk and bucket: a count, then the next position to write */
    ew_array bucket_starts;
    ew_array rows;    /* per position: its row within the bucket */
    ew_array scratch; /* per thread: a bucket's indices and edge ids */
    atomic_bool *out_of_range;
} builder;

static void release_builder(builder *build) {
    ewi_csc_release(&build->csc);
    ew_array_release(&build->cursors);
    ew_array_release(&build->bucket_starts);
    ew_array_release(&build->rows);
    ew_array_release(&build->scratch);
}

static int64_t *cursors_of(const builder *build, int64_t first_edge) {
    return (int64_t *)build->cursors.data +
           first_edge / build->chunk_edges * (build->buckets + CURSOR_GAP);
}

/* Advances the cursor of each key, and gives the positions that they had. */
EWI_INLINE void claim(int64_t *cursors, const int64_t *keys, int shift, int size,
                      int64_t *positions) {
    for (int member = 0; member < size; member++)
        positions[member] = cursors[keys[member] >> shift]++;
}

/* False if a node is out of range. */
EWI_INLINE bool read_nodes(const void *ends, bool wide, int64_t at, int size, int64_t limit,
                           int64_t *nodes) {
    bool inside = true;
    for (int member = 0; member < size; member++) {
        nodes[member] = ewi_index_at(ends, wide, at + member);
        inside &= (uint64_t)nodes[member] < (uint64_t)limit;
    }
    return inside;
}

EWI_INLINE void count_group(const builder *own, int64_t *counts, int64_t at, int size, bool wide) {
    int64_t rows[GROUP], unused[GROUP];
    if (read_nodes(own->dst, wide, at, size, own->csc.num_dst, rows))
        claim(counts, rows, own->row_bits, size, unused);
    else
        *own->out_of_range = true;
}

EWI_INLINE void count_edges(builder *build, int64_t begin, int64_t end, bool wide) {
    const builder own = *build;
    int64_t *counts = cursors_of(build, begin);
    IN_GROUPS(begin, end, count_group(&own, counts, at, size, wide));
}

static void count_chunk(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    builder *build = context;
    if (build->wide_nodes)
        count_edges(build, begin, end, true);
    else
        count_edges(build, begin, end, false);
}

static void place_buckets(builder *build) {
    int64_t *starts = build->bucket_starts.data, position = 0;
    for (int64_t bucket = 0; bucket < build->buckets; bucket++) {
        starts[bucket] = position;
        for (int64_t chunk = 0; chunk < build->chunks; chunk++) {
            int64_t *cursor = cursors_of(build, chunk * build->chunk_edges) + bucket,
                    count = *cursor;
            *cursor = position;
            position += count;
        }
        build->largest_bucket = ewi_max(build->largest_bucket, position - starts[bucket]);
    }
    starts[build->buckets] = position;
}

EWI_INLINE void deal_group(const builder *own, int64_t *cursors, int64_t at, int size, bool wide,
                           bool wide_ids) {
    int64_t rows[GROUP], sources[GROUP], positions[GROUP];
    read_nodes(own->dst, wide, at, size, 0, rows);
    if (!read_nodes(own->src, wide, at, size, own->csc.num_src, sources)) *own->out_of_range = true;
    claim(cursors, rows, own->row_bits, size, positions);
    for (int member = 0; member < size; member++) {
        int64_t position = positions[member];
        int32_t *index = (int32_t *)own->csc.indices.data + position;
        char *id = (char *)own->csc.edge_ids.data + position * (wide_ids ? 8 : 4);
        uint16_t *row = (uint16_t *)own->rows.data + position;
        *index = (int32_t)sources[member];
        ewi_set_index(id, wide_ids, 0, at + member);
        *row = (uint16_t)(rows[member] & ((1 << own->row_bits) - 1));
        /* The hardware follows far fewer streams than there are buckets. */
        __builtin_prefetch((char *)index + EWI_CACHE_LINE);
        __builtin_prefetch(id + EWI_CACHE_LINE);
        __builtin_prefetch((char *)row + EWI_CACHE_LINE);
    }
}

EWI_INLINE void deal_edges(builder *build, int64_t begin, int64_t end, bool wide, bool wide_ids) {
    const builder own = *build;
    int64_t *cursors = cursors_of(build, begin);
    IN_GROUPS(begin, end, deal_group(&own, cursors, at, size, wide, wide_ids));
}

static void deal_chunk(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    builder *build = context;
    if (build->wide_ids)
        deal_edges(build, begin, end, build->wide_nodes, true);
    else if (build->wide_nodes)
        deal_edges(build, begin, end, true, false);
    else
        deal_edges(build, begin, end, false, false);
}

EWI_INLINE void claim_in_rows(int64_t *cursors, const uint16_t *rows, int size,
                              int64_t *positions) {
    int64_t keys[GROUP];
    for (int member = 0; member < size; member++)
        keys[member] = rows[member];
    claim(cursors, keys, 0, size, positions);
}

/* The columns of some edges. */
typedef struct {
    int32_t *indices;
    void *ids;
} edge_columns;

EWI_INLINE void sort_group(edge_columns from, edge_columns to, int64_t *cursors,
                           const uint16_t *rows, int64_t at, int size, bool wide_ids) {
    int64_t positions[GROUP];
    claim_in_rows(cursors, rows + at, size, positions);
    for (int member = 0; member < size; member++) {
        to.indices[positions[member]] = from.indices[at + member];
        ewi_set_index(to.ids, wide_ids, positions[member],
                      ewi_index_at(from.ids, wide_ids, at + member));
    }
}

EWI_INLINE void sort_rows(builder *build, int64_t bucket, int thread, bool wide_ids) {
    const int64_t *starts = build->bucket_starts.data;
    int64_t start = starts[bucket], count = starts[bucket + 1] - start;
    int64_t first_row = bucket << build->row_bits;
    int64_t num_rows = ewi_min(INT64_C(1) << build->row_bits, build->csc.num_dst - first_row);
    const uint16_t *rows = (const uint16_t *)build->rows.data + start;
    /* Each row's cursor is the next row's offset, and ends up with that value. */
    int64_t *cursors = (int64_t *)build->csc.offsets.data + first_row + 1;
    memset(cursors, 0, (size_t)num_rows * sizeof *cursors);
    int64_t unused[GROUP];
    IN_GROUPS(0, count, claim_in_rows(cursors, rows + at, size, unused));
    for (int64_t row = 0, position = start; row < num_rows; row++) {
        int64_t degree = cursors[row];
        cursors[row] = position;
        position += degree;
    }
    int64_t id_size = wide_ids ? 8 : 4;
    int32_t *indices = build->csc.indices.data;
    char *ids = build->csc.edge_ids.data;
    char *dealt_ids = (char *)build->scratch.data + thread * build->scratch.shape[1];
    int32_t *dealt_indices = (int32_t *)(dealt_ids + count * id_size);
    memcpy(dealt_ids, ids + start * id_size, (size_t)(count * id_size));
    memcpy(dealt_indices, indices + start, (size_t)count * sizeof *indices);
    edge_columns from = {dealt_indices, dealt_ids}, to = {indices, ids};
    IN_GROUPS(0, count, sort_group(from, to, cursors, rows, at, size, wide_ids));
}

static void sort_bucket(void *context, int64_t bucket, int64_t end, int thread) {
    (void)end;
    builder *build = context;
    if (build->wide_ids)
        sort_rows(build, bucket, thread, true);
    else
        sort_rows(build, bucket, thread, false);
}

static ew_status prepare(builder *build, int threads, ew_error *error) {
    ew_csc *csc = &build->csc;
    int64_t edges = csc->num_edges;
    int64_t wanted = ewi_min(ewi_max(edges / BUCKET_EDGES, 1), MOST_BUCKETS);
    while (build->row_bits < MOST_ROW_BITS && csc->num_dst > wanted << build->row_bits)
        build->row_bits++;
    build->buckets = ewi_ceil_div(csc->num_dst, INT64_C(1) << build->row_bits);
    build->chunk_edges =
        ewi_max(ewi_ceil_div(edges, (int64_t)threads * CHUNKS_PER_THREAD), SMALLEST_CHUNK);
    build->chunks = ewi_ceil_div(edges, build->chunk_edges);
    build->wide_ids = edges > INT32_MAX;
    EWI_TRY(ewi_vector_create(EW_INT64, csc->num_dst + 1, &csc->offsets, error));
    EWI_TRY(ewi_vector_create(EW_INT32, edges, &csc->indices, error));
    EWI_TRY(ewi_vector_create(build->wide_ids ? EW_INT64 : EW_INT32, edges, &csc->edge_ids, error));
    EWI_TRY(ewi_vector_create(EW_INT16, edges, &build->rows, error));
    EWI_TRY(ewi_vector_create(EW_INT64, build->buckets + 1, &build->bucket_starts, error));
    *(int64_t *)csc->offsets.data = 0;
    return ewi_vector_filled(EW_INT64, build->chunks * (build->buckets + CURSOR_GAP), 0,
                             &build->cursors, error);
}

static ew_status report_bad_edge(const ew_array *src, const ew_array *dst, const ew_csc *csc,
                                 ew_error *error) {
    int64_t bad_src = ewi_first_outside(src, 0, csc->num_src);
    int64_t bad_dst = ewi_first_outside(dst, 0, csc->num_dst);
    bool at_src = bad_src >= 0 && (bad_dst < 0 || bad_src <= bad_dst);
    int64_t edge = at_src ? bad_src : bad_dst;
    return EWI_FAIL(error, EW_OUT_OF_RANGE,
                    "edge %" PRId64 " has %s %" PRId64 ", but there are %" PRId64 " nodes", edge,
                    at_src ? "source" : "destination",
                    ewi_index_at((at_src ? src : dst)->data, src->dtype == EW_INT64, edge),
                    at_src ? csc->num_src : csc->num_dst);
}

ew_status ew_adjacency_from_coo(const ew_array *src, const ew_array *dst, int64_t num_src,
                                int64_t num_dst, ew_adjacency **adjacency, ew_error *error) {
    *adjacency = NULL;
    if (!ewi_is_index_vector(src) || !ewi_is_vector(dst, src->dtype) ||
        src->shape[0] != dst->shape[0])
        return EWI_FAIL(error, EW_INVALID,
                        "sources and destinations must be int32 or int64 vectors of one length");
    EWI_TRY(ewi_check_node_counts(num_src, num_dst, error));
    EWI_TRY(ew_array_check(src, error));
    EWI_TRY(ew_array_check(dst, error));
    int64_t edges = src->shape[0];
    int threads = ew_get_num_threads();
    atomic_bool out_of_range = false;
    EWI_SCOPED(release_builder) builder build = {
        src->data, dst->data, .wide_nodes = src->dtype == EW_INT64, .out_of_range = &out_of_range,
        .csc = {.num_src = num_src, .num_dst = num_dst, .num_edges = edges}};
    EWI_TRY(prepare(&build, threads, error));

    ewi_parallel_for(threads, edges, build.chunk_edges, count_chunk, &build);
    if (out_of_range) return report_bad_edge(src, dst, &build.csc, error);
    place_buckets(&build);
    ewi_parallel_for(threads, edges, build.chunk_edges, deal_chunk, &build);
    if (out_of_range) return report_bad_edge(src, dst, &build.csc, error);

    int64_t edge_bytes = build.wide_ids ? 12 : 8;
    threads = (int)ewi_min(threads, ewi_max(edges / ewi_max(build.largest_bucket, 1), 1));
    int64_t scratch[] = {threads, ewi_round_up(build.largest_bucket * edge_bytes, EWI_CACHE_LINE)};
    EWI_TRY(ew_array_create(EW_UINT8, 2, scratch, &build.scratch, error));
    ewi_parallel_for(threads, build.buckets, 1, sort_bucket, &build);
    return ewi_adjacency_from_valid_csc(&build.csc, adjacency, error);
}
