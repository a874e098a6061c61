#include "batch/prefetch.h"

#include "base/memory.h"
#include "base/parallel.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { NANOSECONDS = 1000000000 };

typedef struct {
    bool ready;
    ew_status status;
    ew_error error;
    ew_graph batch;
} result;

struct ewi_prefetcher {
    ewi_make_batch make;
    void *context;
    pid_t process;
    pthread_mutex_t lock;
    pthread_cond_t made, taken;
    int64_t next_to_make, next_to_take, end;
    int depth;
    result *results; /* batch n waits at n % depth */
    pthread_t *threads;
    int started;
};

static void *produce(void *context) {
    ewi_prefetcher *prefetcher = context;
    ewi_work_alone();
    pthread_mutex_lock(&prefetcher->lock);
    while (prefetcher->next_to_make < prefetcher->end) {
        if (prefetcher->next_to_make - prefetcher->next_to_take >= prefetcher->depth) {
            pthread_cond_wait(&prefetcher->taken, &prefetcher->lock);
            continue;
        }
        int64_t number = prefetcher->next_to_make++;
        result *slot = &prefetcher->results[number % prefetcher->depth];
        pthread_mutex_unlock(&prefetcher->lock);
        slot->status = prefetcher->make(prefetcher->context, number, &slot->batch, &slot->error);
        if (slot->status != EW_OK) ew_graph_release(&slot->batch);
        pthread_mutex_lock(&prefetcher->lock);
        slot->ready = true;
        if (number == prefetcher->next_to_take) pthread_cond_signal(&prefetcher->made);
    }
    pthread_mutex_unlock(&prefetcher->lock);
    return NULL;
}

ew_status ewi_prefetcher_start(int threads, int64_t first, int64_t end, ewi_make_batch make,
                               void *context, ewi_prefetcher **prefetcher, ew_error *error) {
    ewi_prefetcher *made = *prefetcher = ewi_calloc(1, sizeof *made, error);
    if (!made) return EW_NO_MEMORY;
    *made = (ewi_prefetcher){make,
                             context,
                             getpid(),
                             PTHREAD_MUTEX_INITIALIZER,
                             PTHREAD_COND_INITIALIZER,
                             PTHREAD_COND_INITIALIZER,
                             .next_to_make = first,
                             .next_to_take = first,
                             .end = end};
    int depth = threads + 1; /* a spare place, so that a thread that finishes out of turn goes on */
    made->results = ewi_calloc((size_t)depth, sizeof *made->results, error);
    made->threads = ewi_calloc((size_t)threads, sizeof *made->threads, error);
    if (!made->results || !made->threads) return EW_NO_MEMORY;
    made->depth = depth;
    for (; made->started < threads; made->started++)
        EWI_TRY(ewi_thread_start(&made->threads[made->started], produce, made, error));
    return EW_OK;
}

bool ewi_prefetcher_orphaned(const ewi_prefetcher *prefetcher) {
    return prefetcher && prefetcher->process != getpid();
}

static bool must_wait(const ewi_prefetcher *prefetcher) {
    int64_t next = prefetcher->next_to_take;
    return next < prefetcher->end && !prefetcher->results[next % prefetcher->depth].ready;
}

bool ewi_prefetcher_wait(ewi_prefetcher *prefetcher, int milliseconds) {
    if (ewi_prefetcher_orphaned(prefetcher)) return true;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + ewi_max(milliseconds, 0) * (NANOSECONDS / 1000);
    deadline.tv_sec += nanoseconds / NANOSECONDS;
    deadline.tv_nsec = nanoseconds % NANOSECONDS;
    pthread_mutex_lock(&prefetcher->lock);
    while (must_wait(prefetcher) &&
           pthread_cond_timedwait(&prefetcher->made, &prefetcher->lock, &deadline) == 0) {
    }
    bool ready = !must_wait(prefetcher);
    pthread_mutex_unlock(&prefetcher->lock);
    return ready;
}

ew_status ewi_prefetcher_next(ewi_prefetcher *prefetcher, ew_graph *batch, ew_error *error) {
    *batch = (ew_graph){0};
    if (ewi_prefetcher_orphaned(prefetcher))
        return EWI_FAIL(error, EW_INVALID, "the epoch was started before a fork: start it again");
    if (prefetcher->next_to_take >= prefetcher->end)
        return EWI_FAIL(error, EW_OUT_OF_RANGE, "the epoch has only %" PRId64 " batches",
                        prefetcher->end);
    pthread_mutex_lock(&prefetcher->lock);
    while (must_wait(prefetcher))
        pthread_cond_wait(&prefetcher->made, &prefetcher->lock);
    result *slot = &prefetcher->results[prefetcher->next_to_take++ % prefetcher->depth];
    ew_status status = slot->status;
    if (status != EW_OK && error) *error = slot->error;
    *batch = slot->batch;
    *slot = (result){0};
    pthread_mutex_unlock(&prefetcher->lock);
    pthread_cond_signal(&prefetcher->taken);
    return status;
}

void ewi_prefetcher_stop(ewi_prefetcher *prefetcher) {
    if (!prefetcher) return;
    pthread_mutex_lock(&prefetcher->lock);
    prefetcher->end = 0;
    pthread_cond_broadcast(&prefetcher->taken);
    pthread_mutex_unlock(&prefetcher->lock);
    for (int thread = 0; thread < prefetcher->started; thread++)
        pthread_join(prefetcher->threads[thread], NULL);
    for (int slot = 0; slot < prefetcher->depth; slot++)
        ew_graph_release(&prefetcher->results[slot].batch);
    free(prefetcher->results);
    free(prefetcher->threads);
    free(prefetcher);
}
