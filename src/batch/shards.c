#include "edgewise/shards.h"

#include "base/parallel.h"
#include "graph/order.h"

#include <string.h>

enum { PIECE_BYTES = 256 << 10 };

static int64_t count_shards(const ew_spread *spread) {
    return spread->bounds.shape[0] - 1;
}

static ew_status check_spread(const ew_spread *spread, int64_t *rows, ew_error *error) {
    const ew_array *bounds = &spread->bounds, *addresses = &spread->addresses;
    if (!ewi_is_vector(bounds, EW_INT64) || count_shards(spread) < 1)
        return EWI_FAIL(error, EW_INVALID, "expected int64 bounds of at least one shard");
    *rows = ((const int64_t *)bounds->data)[count_shards(spread)];
    if (!ewi_offsets_rise_to(bounds, *rows))
        return EWI_FAIL(error, EW_INVALID, "the shards' bounds must rise from 0");
    if (ewi_present(addresses) &&
        (!ewi_is_vector(addresses, EW_INT32) || addresses->shape[0] != *rows))
        return EWI_FAIL(error, EW_INVALID, "expected %" PRId64 " int32 addresses", *rows);
    return ew_array_check(addresses, error);
}

EWI_INLINE int64_t address_of(const ew_spread *spread, int64_t row) {
    return spread->addresses.data ? ((const int32_t *)spread->addresses.data)[row] : row;
}

static ew_status route_rows(const ew_spread *spread, const ew_array *rows, ew_route *route,
                            ew_error *error) {
    int64_t total;
    EWI_TRY(check_spread(spread, &total, error));
    EWI_TRY(ewi_check_numbers(rows, total, "row", error));
    int64_t count = rows->shape[0], shards = count_shards(spread);
    EWI_SCOPED_ARRAY(found);
    EWI_TRY(ewi_vector_create(EW_INT64, 2 * count, &found, error));
    EWI_TRY(ewi_vector_filled(EW_INT64, shards + 2, 0, &route->ends, error));
    EWI_TRY(ewi_vector_create(EW_INT64, count, &route->places, error));
    EWI_TRY(ewi_vector_create(EW_INT64, count, &route->rows, error));
    const int64_t *wanted = rows->data, *bounds = spread->bounds.data;
    int64_t *addresses = found.data, *owners = addresses + count, *ends = route->ends.data;
    for (int64_t at = 0; at < count; at++)
        addresses[at] = address_of(spread, wanted[at]);
    for (int64_t at = 0; at < count; at++) {
        if (addresses[at] < 0 || addresses[at] >= total)
            return EWI_FAIL(error, EW_OUT_OF_RANGE, "row %" PRId64 " has no address", wanted[at]);
        owners[at] = ewi_times_up_to(bounds, shards, addresses[at]) - 1;
        ends[owners[at] + 2]++;
    }
    for (int64_t shard = 2; shard <= shards; shard++)
        ends[shard] += ends[shard - 1];
    for (int64_t at = 0; at < count; at++) {
        int64_t to = ends[owners[at] + 1]++;
        ((int64_t *)route->places.data)[to] = at;
        ((int64_t *)route->rows.data)[to] = addresses[at] - bounds[owners[at]];
    }
    route->ends.shape[0] = shards + 1;
    return EW_OK;
}

ew_status ew_route_rows(const ew_spread *spread, const ew_array *rows, ew_route *route,
                        ew_error *error) {
    *route = (ew_route){0};
    ew_status status = route_rows(spread, rows, route, error);
    if (status != EW_OK) ew_route_release(route);
    return status;
}

void ew_route_release(ew_route *route) {
    if (!route) return;
    ew_array_release(&route->ends);
    ew_array_release(&route->places);
    ew_array_release(&route->rows);
}

typedef struct {
    const char *const *starts; /* for each place, its rows in a piece */
    const int64_t *offsets;    /* of each place's rows in the result, or NULL for one each */
    char *out;
    int64_t row_bytes;
} merging;

EWI_INLINE void copy_places(merging job, int64_t begin, int64_t end, int64_t bytes) {
    for (int64_t at = begin; at < end; at++)
        memcpy(job.out + at * bytes, job.starts[at], (size_t)bytes);
}

static void merge_piece(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    merging job = *(const merging *)context;
    if (job.offsets)
        for (int64_t at = begin; at < end; at++)
            memcpy(job.out + job.offsets[at] * job.row_bytes, job.starts[at],
                   (size_t)((job.offsets[at + 1] - job.offsets[at]) * job.row_bytes));
    else if (job.row_bytes == 8)
        copy_places(job, begin, end, 8);
    else
        copy_places(job, begin, end, job.row_bytes);
}

static ew_status refuse_pieces(ew_error *error) {
    return EWI_FAIL(error, EW_INVALID, "the shards' answers do not have the rows asked for");
}

/* No place's rows straddle two pieces, as one shard has them all. */
static ew_status find_starts(const ew_array *pieces, int32_t count, const ew_array *places,
                             const int64_t *counts, const char **starts, ew_error *error) {
    const int64_t *place = places->data;
    int64_t row_bytes = ewi_row_bytes(pieces), at = 0, total = places->shape[0];
    for (const ew_array *piece = pieces; piece < pieces + count; piece++) {
        if (!piece->ndim || piece->dtype != pieces->dtype || ewi_row_bytes(piece) != row_bytes)
            return refuse_pieces(error);
        int64_t row = 0;
        for (; at < total; at++) {
            int64_t rows = counts ? counts[place[at]] : 1;
            if (rows < 0 || starts[place[at]]) return refuse_pieces(error);
            if (rows > piece->shape[0] - row) break;
            starts[place[at]] =
                rows && row_bytes ? (const char *)piece->data + row * row_bytes : "";
            row += rows;
        }
        if (row < piece->shape[0]) return refuse_pieces(error);
    }
    return at == total ? EW_OK : refuse_pieces(error);
}

ew_status ew_merge_rows(const ew_array *pieces, int32_t count, const ew_array *places,
                        const ew_array *counts, ew_array *merged, ew_error *error) {
    EWI_TRY(ewi_check_numbers(places, places->shape[0], "place", error));
    int64_t total = places->shape[0], rows = total;
    bool ragged = counts && ewi_present(counts);
    if (count < 1 || (ragged && (!ewi_is_vector(counts, EW_INT64) || counts->shape[0] != total)))
        return refuse_pieces(error);
    EWI_SCOPED_ARRAY(starts);
    EWI_SCOPED_ARRAY(offsets);
    EWI_TRY(ewi_vector_filled(EW_INT64, total, 0, &starts, error));
    EWI_TRY(find_starts(pieces, count, places, ragged ? counts->data : NULL,
                        (const char **)starts.data, error));
    if (ragged) {
        EWI_TRY(ewi_vector_filled(EW_INT64, total + 1, 0, &offsets, error));
        int64_t *ends = offsets.data;
        for (int64_t at = 0; at < total; at++)
            ends[at + 1] = ends[at] + ((const int64_t *)counts->data)[at];
        rows = ends[total];
    }
    EWI_TRY(ewi_array_like(pieces, rows, merged, error));
    merging job = {(const char **)starts.data, offsets.data, merged->data, ewi_row_bytes(pieces)};
    int64_t grain = ewi_ceil_div(PIECE_BYTES, ewi_max(job.row_bytes, 8));
    if (rows && job.row_bytes)
        ewi_parallel_for(ew_get_num_threads(), total, grain, merge_piece, &job);
    return EW_OK;
}

/* Counts them, and writes them too if there is an `out` with room for `room`. */
static int64_t list_edges(const ew_csc *csc, ew_edge_key key, const ew_spread *spread,
                          int32_t shard, int64_t *out, int64_t room) {
    const int64_t *offsets = csc->offsets.data, *own = (const int64_t *)spread->bounds.data + shard;
    int64_t count = 0;
    for (int64_t dst = 0; dst < csc->num_dst; dst++)
        for (int64_t at = offsets[dst]; at < offsets[dst + 1]; at++) {
            int64_t src = ((const int32_t *)csc->indices.data)[at];
            int64_t address = address_of(spread, key == EW_BY_DESTINATION ? dst
                                                 : key == EW_BY_SOURCE    ? src
                                                                          : ewi_edge_at(csc, at));
            if (address < own[0] || address >= own[1]) {
                if (key == EW_BY_DESTINATION) break;
                continue;
            }
            if (out)
                out[count] = src, out[room + count] = dst,
                out[2 * room + count] = ewi_edge_at(csc, at);
            count++;
        }
    return count;
}

ew_status ew_shard_edges(ew_adjacency *adjacency, ew_edge_key key, const ew_spread *spread,
                         int32_t shard, ew_array *edges, ew_error *error) {
    const ew_csc *csc = &adjacency->csc;
    const int64_t keys[] = {csc->num_dst, csc->num_src, csc->num_edges};
    int64_t rows;
    EWI_TRY(check_spread(spread, &rows, error));
    if ((unsigned)key > EW_BY_EDGE_ID || rows != keys[key])
        return EWI_FAIL(error, EW_INVALID, "the spread is not of that key of these edges");
    if (shard < 0 || shard >= count_shards(spread))
        return EWI_FAIL(error, EW_OUT_OF_RANGE, "there is no shard %d", shard);
    EWI_TRY(ew_adjacency_check(adjacency, true, error));
    int64_t count = list_edges(csc, key, spread, shard, NULL, 0);
    EWI_TRY(ew_array_create(EW_INT64, 2, (int64_t[]){3, count}, edges, error));
    list_edges(csc, key, spread, shard, edges->data, count);
    return EW_OK;
}
