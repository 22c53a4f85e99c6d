"""What would stop a command from using 64 cores: its serial part, the GIL, and memory per thread.

The command hands out tasks as if to 64 threads, but only two run them, so that none waits for a core.
A timer that counts CPU time interrupts whichever thread is running. A tick is serial if its thread is the
main one, holds the GIL, or has the only task that is ready. Any other would be shared with the tasks that
are ready beside it. The projection adds these up; it knows nothing of memory bandwidth or disks.
"""

import ctypes
import json
import signal
import subprocess
import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from measure import THREADS, fastmotif

MANY = 64
TICK_SECONDS, RUNS = 0.004, 5
TICKS, MAIN, GIL, ALONE, PROJECTED, TASKS = range(6)


def scaling(*arguments, folder):
    """Figures for `fastmotif *arguments`. Its first run is not counted, to keep start-up out of them."""
    out = folder / "out"
    peaks = [fastmotif(*arguments, out=out, threads=threads)().peak_mb for threads in (THREADS, MANY)]
    command = map(str, fastmotif(*arguments, out=out, threads=MANY).arguments[3:])
    done = subprocess.run([sys.executable, __file__, *command], stdout=subprocess.PIPE, check=True)
    stages = json.loads(done.stdout)
    total = [sum(column) for column in zip(*stages.values(), strict=True)]
    serial = {
        name: sum(own[MAIN : ALONE + 1]) / own[TICKS]
        for name, own in stages.items()
        if own[TICKS] > 25 * RUNS
    }
    return {
        "main thread": f"{total[MAIN] / total[TICKS]:.1%}",
        "others with the GIL": f"{total[GIL] / total[TICKS]:.1%}",
        "lone tasks": f"{total[ALONE] / total[TICKS]:.1%}",
        "serial share by stage": ", ".join(f"{name} {share:.1%}" for name, share in serial.items()),
        "projected speed-up": f"{total[TICKS] / total[PROJECTED]:.1f}",
        "MB per thread": f"{(peaks[1] - peaks[0]) / (MANY - THREADS):.1f}",
    }


def tick_handler(counts):
    """A signal handler in machine code: one in Python would wait for the main thread and the GIL."""
    import numba

    holds_gil = numba.types.ExternalFunction("PyGILState_Check", numba.int32())
    this_thread = numba.types.ExternalFunction("pthread_self", numba.uint64())
    main, start = threading.get_ident(), ctypes.addressof(counts)

    @numba.extending.intrinsic
    def pointer(_, number):
        doubles = numba.types.CPointer(numba.float64)
        return doubles(number), lambda context, builder, _, values: builder.inttoptr(
            values[0], context.get_value_type(doubles)
        )

    @numba.cfunc("void(int32)", error_model="numpy")
    def handler(_):
        tally = pointer(start)
        kind = (
            MAIN
            if this_thread() == main
            else GIL
            if holds_gil()
            else ALONE
            if tally[TASKS] < 2
            else PROJECTED
        )
        tally[TICKS] += 1
        tally[kind] += kind != PROJECTED
        tally[PROJECTED] += 1 / tally[TASKS] if kind == PROJECTED else 1

    return handler


def ticks_by_stage(command):
    from fastmotif.cli.main import run
    from fastmotif.cli.startup import tune_process
    from fastmotif.engine import workers
    from fastmotif.engine.progress import Progress

    tune_process()
    assert run(command) == 0
    counts, unfinished = (ctypes.c_double * (TASKS + 1))(), set()
    stages, current = defaultdict(lambda: [0] * TASKS), ["starting"]

    def count(change, future):
        change(future)
        counts[TASKS] = min(len(unfinished), MANY)

    class FewThreads(ThreadPoolExecutor):
        def __init__(self, *_, **options):
            super().__init__(THREADS, **options)

        def submit(self, *arguments, **options):
            count(unfinished.add, future := super().submit(*arguments, **options))
            future.add_done_callback(partial(count, unfinished.discard))
            return future

    def stage(_, description, total=None):
        stages[current[0]] = [old + new for old, new in zip(stages[current[0]], counts[:TASKS], strict=True)]
        counts[:TASKS], current[0] = [0] * TASKS, description.split()[0].lower()

    workers.ThreadPoolExecutor, Progress.stage = FewThreads, stage
    handler = tick_handler(counts)
    ctypes.CDLL(None).signal(signal.SIGPROF, ctypes.c_void_p(handler.address))
    signal.setitimer(signal.ITIMER_PROF, TICK_SECONDS, TICK_SECONDS)
    for _ in range(RUNS):
        assert run(command) == 0
        stage(None, "starting")
    signal.setitimer(signal.ITIMER_PROF, 0)
    return stages


if __name__ == "__main__":
    print(json.dumps(ticks_by_stage(sys.argv[1:])))
