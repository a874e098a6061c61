"""The time and private memory of `train` and `predict` on a store that starts on disk.

    python beyond_memory.py FOLDER [--nodes N] [--width N] [--hidden N]

Private memory is the peak of RssAnon, read ten times a second.
"""

import re
import subprocess
import sys
import time
from pathlib import Path

from cold import evict, store_arguments, store_in


def measure(command, store, *arguments):
    evict(store)
    start, peak = time.perf_counter(), 0
    words = [sys.executable, "-m", "edgewise", command, store, *map(str, arguments)]
    with subprocess.Popen(words) as process:
        while process.poll() is None:
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
            time.sleep(0.1)
    if process.returncode:
        sys.exit(process.returncode)
    seconds = time.perf_counter() - start
    print(f"{command}: {seconds:.0f} s, {peak * 1024 / 1e6:.0f} MB private", flush=True)


def main():
    parser = store_arguments(__doc__)
    parser.add_argument("--hidden", type=int, default=128)
    options = parser.parse_args()
    store, run = store_in(options.folder, options.nodes, options.width), options.folder / "run"
    print(f"{store.stat().st_size / 1e9:.1f} GB", flush=True)
    measure("train", store, run, "--epochs", 1, "--hidden", options.hidden)
    measure("predict", store, run, "--out", options.folder / "predictions.parquet")


if __name__ == "__main__":
    main()
