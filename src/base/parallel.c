/* A lazily started pool whose idle workers sleep. The caller always works too and never waits for
 * a worker to wake, so a loop is right, and not much slower, whether or not any help arrives. */
#include "base/parallel.h"

#include "base/util.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

typedef struct {
    ewi_loop_body body;
    void *context;
    int64_t count, grain;
    _Atomic int64_t next;
} loop;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t posted, drained;
    loop *current;
    int workers, open_seats;
    atomic_int busy;
} thread_pool;

#define EMPTY_POOL                                                                                 \
    {.lock = PTHREAD_MUTEX_INITIALIZER,                                                            \
     .posted = PTHREAD_COND_INITIALIZER,                                                           \
     .drained = PTHREAD_COND_INITIALIZER}

enum { MOST_THREADS = 1024, SPINS_BEFORE_SLEEP = 20000 };

static thread_pool pool = EMPTY_POOL;
static atomic_int chosen_threads;
static _Atomic(ew_thread_team) host_team;
static _Thread_local bool alone;

/* The child has none of the parent's threads, and must not wait on their locks. */
static void abandon_pool(void) {
    pool = (thread_pool)EMPTY_POOL;
    host_team = NULL;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, abandon_pool);
}

static int usable_cpus(void) {
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
    return (int)ewi_max(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

void ew_set_num_threads(int count) {
    atomic_store_explicit(&chosen_threads, (int)ewi_min(count, MOST_THREADS), memory_order_relaxed);
}

int ew_get_num_threads(void) {
    if (alone) return 1;
    int count = chosen_threads;
    return count > 0 ? count : usable_cpus();
}

void ew_set_thread_team(ew_thread_team team) {
    atomic_store_explicit(&host_team, team, memory_order_relaxed);
}

void ewi_work_alone(void) {
    alone = true;
}

ew_status ewi_thread_start(pthread_t *thread, void *(*run)(void *), void *context,
                           ew_error *error) {
    sigset_t asynchronous, previous;
    sigfillset(&asynchronous);
    sigdelset(&asynchronous, SIGSEGV);
    sigdelset(&asynchronous, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &asynchronous, &previous);
    int failure = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    errno = failure;
    return failure ? EWI_FAIL_IO(error, "cannot start a thread") : EW_OK;
}

static void work_on(loop *job, int thread) {
    bool was_alone = alone;
    alone = alone || job->count > job->grain;
    for (int64_t begin; (begin = atomic_fetch_add(&job->next, job->grain)) < job->count;)
        job->body(job->context, begin, ewi_min(begin + job->grain, job->count), thread);
    alone = was_alone;
}

static void *serve(void *unused) {
    (void)unused;
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        while (pool.open_seats == 0)
            pthread_cond_wait(&pool.posted, &pool.lock);
        int seat = pool.open_seats--;
        loop *job = pool.current;
        pool.busy++;
        pthread_mutex_unlock(&pool.lock);
        work_on(job, seat);
        pthread_mutex_lock(&pool.lock);
        if (--pool.busy == 0) pthread_cond_signal(&pool.drained);
    }
    return NULL;
}

/* False if another caller has the pool. */
static bool post(loop *job, int helpers) {
    pthread_mutex_lock(&pool.lock);
    bool is_free = !pool.current;
    if (is_free) {
        pthread_t thread;
        for (; pool.workers < helpers && ewi_thread_start(&thread, serve, NULL, NULL) == EW_OK;
             pool.workers++)
            pthread_detach(thread);
        pool.current = job;
        pool.open_seats = helpers;
    }
    pthread_mutex_unlock(&pool.lock);
    if (is_free) pthread_cond_broadcast(&pool.posted);
    return is_free;
}

static void withdraw(void) {
    for (int spin = 0; spin < SPINS_BEFORE_SLEEP && pool.busy; spin++) {
    }
    pthread_mutex_lock(&pool.lock);
    pool.open_seats = 0;
    while (pool.busy)
        pthread_cond_wait(&pool.drained, &pool.lock);
    pool.current = NULL;
    pthread_mutex_unlock(&pool.lock);
}

static void work_as_team_member(int64_t first_seat, int64_t end_seat, void *job) {
    (void)end_seat;
    work_on(job, (int)first_seat);
}

void ewi_parallel_for(int threads, int64_t count, int64_t grain, ewi_loop_body body,
                      void *context) {
    loop job = {body, context, count, grain, 0};
    int seats = alone ? 1 : (int)ewi_min(threads, ewi_ceil_div(count, grain));
    ew_thread_team team = host_team;
    if (seats > 1 && team) team(0, seats, 1, work_as_team_member, &job);
    bool posted = seats > 1 && !team && post(&job, seats - 1);
    work_on(&job, 0);
    if (posted) withdraw();
}

typedef struct {
    ewi_loop_body body;
    void *context;
    int64_t first;
} shifted_loop;

static void run_shifted(void *context, int64_t begin, int64_t end, int thread) {
    const shifted_loop *part = context;
    part->body(part->context, part->first + begin, part->first + end, thread);
}

ew_status ewi_stoppable_for(int threads, int64_t count, int64_t grain, int64_t turn,
                            ewi_loop_body body, void *context, ew_consent consent,
                            ew_error *error) {
    int64_t slab = threads * turn * grain;
    for (shifted_loop part = {body, context}; part.first < count; part.first += slab) {
        if (part.first && consent.proceed && !consent.proceed(consent.context))
            return EWI_FAIL(error, EW_INVALID, "the call was stopped");
        ewi_parallel_for(threads, ewi_min(slab, count - part.first), grain, run_shifted, &part);
    }
    return EW_OK;
}
