/* A warp's lanes are coroutines that meet at each shuffle. Blocks and lanes run from the last to
 * the first, so that a kernel that depends on the usual order goes wrong. */
#include "warps.h"

#include <stdbool.h>
#include <ucontext.h>

enum { WARP = 32, STACK_BYTES = (1 << 18) + 256 };

shim_pair threadIdx, blockIdx, blockDim;
unsigned shim_settings;

static struct {
    void *resume[5];
    enum { DONE, READY, WAITING } state;
    unsigned mask;
    int distance;
    double given, taken;
    _Alignas(16) char stack[STACK_BYTES];
} lanes[WARP];

static void *scheduler[5];
static int current;
static bool has_lanes, is_misused;
static void (*kernel)(void *), *kernel_args;

__attribute__((noinline)) static void jump(void **to) {
    __builtin_longjmp(to, 1);
}

/* swapcontext makes a system call, which is too slow for every shuffle. */
// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): or GCC assumes that no other lane runs
__attribute__((noipa)) static void pass(void **from, void **to) {
    if (!__builtin_setjmp(from)) jump(to);
}

double shim_shuffle(unsigned mask, double value, int distance) {
    is_misused |= !has_lanes || !(mask >> current & 1) || !(mask >> (current ^ distance) & 1);
    if (is_misused) return 0;
    lanes[current].state = WAITING;
    lanes[current].mask = mask, lanes[current].distance = distance, lanes[current].given = value;
    pass(lanes[current].resume, scheduler);
    return lanes[current].taken;
}

static void run_lane(void) {
    for (;;) {
        lanes[current].state = DONE;
        pass(lanes[current].resume, scheduler);
        kernel(kernel_args);
    }
}

/* After a round, each lane waits or is done. One whose partner does not wait would hang. */
static bool exchange(void) {
    unsigned waiting = 0, named = 0;
    for (int lane = 0; lane < WARP; lane++) {
        if (lanes[lane].state != WAITING) continue;
        int other = lane ^ lanes[lane].distance;
        is_misused |=
            lanes[other].mask != lanes[lane].mask || lanes[other].distance != lanes[lane].distance;
        lanes[lane].taken = lanes[other].given;
        waiting |= 1U << lane, named |= lanes[lane].mask;
    }
    is_misused |= waiting != named;
    return waiting;
}

static void run_warp(unsigned first, unsigned threads) {
    for (unsigned lane = 0; lane < WARP; lane++)
        lanes[lane].state = first + lane < threads ? READY : DONE;
    do {
        for (current = WARP - 1; current >= 0; current--) {
            if (lanes[current].state == DONE) continue;
            unsigned thread = first + (unsigned)current;
            threadIdx = (shim_pair){thread % blockDim.x, thread / blockDim.x};
            if (has_lanes)
                pass(scheduler, lanes[current].resume);
            else
                kernel(kernel_args);
        }
    } while (has_lanes && exchange());
}

static void start_lane(void) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = lanes[current].stack, .ss_size = STACK_BYTES};
    makecontext(&context, run_lane, 0);
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

int shim_run(void (*thread)(void *), void *args, const unsigned *grid_and_block, unsigned settings,
             int shuffles) {
    kernel = thread, kernel_args = args, shim_settings = settings;
    has_lanes = shuffles, is_misused = false;
    blockDim = (shim_pair){grid_and_block[2], grid_and_block[3]};
    for (current = 0; current < WARP; current++)
        if (!lanes[current].resume[1]) start_lane();
    for (blockIdx.y = grid_and_block[1]; blockIdx.y--;)
        for (blockIdx.x = grid_and_block[0]; blockIdx.x--;)
            for (unsigned warp = (blockDim.x * blockDim.y + WARP - 1) / WARP; warp--;)
                run_warp(warp * WARP, blockDim.x * blockDim.y);
    return is_misused;
}
