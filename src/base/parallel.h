#ifndef EWI_PARALLEL_H
#define EWI_PARALLEL_H

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>

/* `thread` is below the count given to ewi_parallel_for, and no two bodies have it at once. */
typedef void (*ewi_loop_body)(void *context, int64_t begin, int64_t end, int thread);

/* Calls body on [0, count) in pieces of `grain`, which threads claim in order as they come free.
 * The pieces are the same at any thread count. Inside a body it runs on the calling thread. */
void ewi_parallel_for(int threads, int64_t count, int64_t grain, ewi_loop_body body, void *context);

/* The same, but it asks for `consent` whenever each thread has had `turn` pieces. */
ew_status ewi_stoppable_for(int threads, int64_t count, int64_t grain, int64_t turn,
                            ewi_loop_body body, void *context, ew_consent consent, ew_error *error);

/* Starts a thread that receives no signals and runs its parallel loops alone. */
ew_status ewi_thread_start(pthread_t *thread, void *(*run)(void *), void *context, ew_error *error);

/* For the first line of such a thread. */
void ewi_work_alone(void);

/* Lowers a shared minimum, such as the first bad row that any thread has met. */
static inline void ewi_atomic_lower(_Atomic int64_t *minimum, int64_t value) {
    int64_t seen = atomic_load(minimum);
    while (value < seen && !atomic_compare_exchange_weak(minimum, &seen, value)) {
    }
}

#endif
