"""What would stop a command from using 64 cores: its serial part, the GIL, and memory per thread.

Run as a script, this runs a command and writes down the CPU time of its main thread and of all.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from measure import THREADS, fastmotif, program

MANY = 64
SAMPLES_PER_SECOND = 200


def scaling(*arguments, small, folder):
    """Figures for `fastmotif *arguments`. The `small` command runs first, to keep start-up out of them."""
    out, figures, profile = folder / "out", folder / "figures.json", folder / "profile.txt"
    peaks = [fastmotif(*arguments, out=out, threads=threads)().peak_mb for threads in (THREADS, MANY)]
    # With one worker no thread waits for a core, which would count as holding the GIL.
    commands = [[*map(str, fastmotif(*a, out=out, threads=1).arguments[3:])] for a in (small, arguments)]
    script = [sys.executable, __file__, json.dumps(commands), figures]
    sampler = [program("py-spy"), "record", "--gil", "--threads", "--nonblocking", "--format=raw"]
    sampler += [f"--rate={SAMPLES_PER_SECOND}", f"--output={profile}", "--"]
    subprocess.run([*sampler, *script], capture_output=True, check=False)  # it may miss its child's exit
    main, total = json.loads(figures.read_text())
    stacks = [line.rpartition(" ") for line in profile.read_text().splitlines()]
    assert stacks, "py-spy took no samples"
    # The small command's workers are counted too, which errs on the safe side.
    held = sum(int(count) for stack, _, count in stacks if "_worker (" in stack) / SAMPLES_PER_SECOND
    serial = (main + held) / total
    return {
        "CPU seconds": f"{total:.1f}",
        "main thread": f"{main / total:.1%}",
        "workers holding the GIL": f"{held / total:.1%}",
        f"projected speed-up on {MANY} cores": f"{1 / (serial + (1 - serial) / MANY):.0f}",
        "MB per thread": f"{(peaks[1] - peaks[0]) / (MANY - THREADS):.1f}",
    }


if __name__ == "__main__":
    from fastmotif.cli.main import run

    warm_up, command = json.loads(sys.argv[1])
    assert run(warm_up) == 0
    main_start, start = time.thread_time(), time.process_time()
    assert run(command) == 0
    Path(sys.argv[2]).write_text(json.dumps([time.thread_time() - main_start, time.process_time() - start]))
