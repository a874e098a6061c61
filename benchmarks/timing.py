"""How every side is timed, and its memory measured."""

import itertools
import statistics
import time

# Makes glibc reuse memory, on huge pages.
TUNED = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:"
    "glibc.malloc.trim_threshold=17179869184"
}


def per_call(call, repeats=5):
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def per_batch(loader, step=lambda batch: None, batches=20, repeats=3):
    """Steady-state time of a batch: the first group of batches warms up and is not counted."""
    stream = itertools.chain.from_iterable(itertools.repeat(loader))

    def group():
        for batch in itertools.islice(stream, batches):
            step(batch)

    return per_call(group, repeats) / batches


def kilobytes(field):
    with open("/proc/self/status") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith(field))


def time_and_peak(call, repeats):
    """The peak counts from here: what the calls add to the graph and its operands."""
    with open("/proc/self/clear_refs", "w") as peak:
        peak.write("5")
    before, ms = kilobytes("VmRSS"), per_call(call, repeats)
    return {"ms": round(ms, 3), "added MB": (kilobytes("VmHWM") - before) // 1000}
