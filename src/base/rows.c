/* Asking for a page that is in memory costs as much as copying fifty rows, and waiting for one that
 * is not as much as asking for thirty. So a sample of the rows decides whether to ask for all. */
#include "base/rows.h"

#include "base/paging.h"
#include "base/seal.h"
#include "base/sort.h"

enum {
    LEAST_PROBED_BYTES = 1 << 20,
    MOST_PROBES = 256,
    PROBE_GROWTH = 4,
    MOST_SORTED = 1 << 20,
    WINDOW_PAGES = 2048, /* a thread asks for so many, and uses them before they can be evicted */
};

typedef struct {
    const ew_array *table;
    int64_t row_bytes;
    ewi_rows rows;
    ewi_loop_body body;
    void *context;
    bool unchecked;
    const ewi_keyed *sorted; /* some of the rows' numbers, each with its place */
    _Atomic int64_t first_damaged;
} visit;

static int64_t number_at(ewi_rows rows, int64_t place) {
    return rows.numbers[place * rows.stride];
}

static const char *row_or_null(const visit *job, int64_t number) {
    bool exists = job->table->data && (uint64_t)number < (uint64_t)job->table->shape[0];
    return exists ? (const char *)job->table->data + number * job->row_bytes : NULL;
}

/* Touches rows in growing groups, so that a table on disk shows after a wait or two. */
static bool seems_on_disk(const visit *job) {
    if (ew_array_bytes(job->table) <= LEAST_PROBED_BYTES) return false;
    int64_t count = job->rows.count, probes = ewi_min(count, MOST_PROBES);
    long waits = ewi_count_page_waits();
    for (int64_t done = 0, end = 1; done < probes; end *= PROBE_GROWTH) {
        for (; done < ewi_min(end, probes); done++) {
            /* From the end, since a batch's first rows are the likeliest to have been read. */
            const volatile char *row =
                row_or_null(job, number_at(job->rows, count - 1 - done * count / probes));
            if (row) (void)*row;
        }
        if (ewi_count_page_waits() != waits) return true;
    }
    return false;
}

static ew_status check_row(const visit *job, int64_t place, ew_error *error) {
    const char *row = row_or_null(job, number_at(job->rows, place));
    return row ? ewi_check_bytes(job->table, row, job->row_bytes, error) : EW_OK;
}

static void visit_places(void *context, int64_t begin, int64_t end, int thread) {
    visit *job = context;
    for (int64_t place = begin; job->unchecked && place < end; place++) {
        if (check_row(job, place, NULL) == EW_OK) continue;
        ewi_atomic_lower(&job->first_damaged, place);
        return;
    }
    if (job->body) job->body(job->context, begin, end, thread);
}

/* Rows with less than a page between them make one request, which has no page that they lack. */
static void ask_for_sorted(const visit *job, int64_t begin, int64_t end) {
    const char *start = NULL, *stop = NULL;
    for (int64_t at = begin; at < end; at++) {
        const char *row = row_or_null(job, job->sorted[at].key);
        if (!row) continue;
        if (start && (uintptr_t)row / EWI_PAGE > (uintptr_t)(stop - 1) / EWI_PAGE + 1) {
            ewi_ask_for_bytes(start, stop - start);
            start = NULL;
        }
        if (!start) start = row;
        stop = row + job->row_bytes;
    }
    if (start) ewi_ask_for_bytes(start, stop - start);
}

static void visit_window(void *context, int64_t begin, int64_t end, int thread) {
    const visit *job = context;
    ask_for_sorted(job, begin, end);
    for (int64_t at = begin; at < end; at++)
        visit_places(context, job->sorted[at].value, job->sorted[at].value + 1, thread);
}

static ew_status visit_on_disk(visit *job, ew_error *error) {
    int64_t most = ewi_min(job->rows.count, MOST_SORTED);
    EWI_SCOPED_ARRAY(room);
    EWI_TRY(ewi_vector_create(EW_UINT8, 2 * most * (int64_t)sizeof(ewi_keyed), &room, error));
    ewi_keyed *items = room.data;
    for (int64_t first = 0; first < job->rows.count; first += most) {
        int64_t count = ewi_min(most, job->rows.count - first);
        for (int64_t at = 0; at < count; at++)
            items[at] = (ewi_keyed){number_at(job->rows, first + at), first + at};
        job->sorted = ewi_sort_keyed(items, items + most, count);
        int64_t window = ewi_ceil_div(WINDOW_PAGES, job->row_bytes / EWI_PAGE + 1);
        ewi_parallel_for(ew_get_num_threads(), count, window, visit_window, job);
    }
    return EW_OK;
}

ew_status ewi_visit_rows(const ew_array *table, ewi_rows rows, int64_t grain, ewi_loop_body body,
                         void *context, ew_error *error) {
    EWI_TRY(ewi_expect_rows(table, rows.count, error));
    visit job = {table,   ewi_row_bytes(table),       rows, body,
                 context, ewi_array_unchecked(table), NULL, INT64_MAX};
    if (seems_on_disk(&job)) {
        ewi_read_scattered(table);
        EWI_TRY(visit_on_disk(&job, error));
    } else if (job.unchecked || body) {
        ewi_parallel_for(ew_get_num_threads(), rows.count, grain, visit_places, &job);
    }
    if (job.first_damaged == INT64_MAX) return EW_OK;
    EWI_TRY(check_row(&job, job.first_damaged, error));
    return EWI_FAIL(error, EW_DAMAGED, "a store changed while it was being read");
}

void ewi_ask_for_rows(const ew_array *table, ewi_rows rows) {
    visit job = {table, ewi_row_bytes(table), rows};
    if (seems_on_disk(&job)) (void)visit_on_disk(&job, NULL); /* it is only advice */
}
