"""Workers on a Dask cluster, which run the same tasks as threads do, over a shared file system."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastmotif import __version__
from fastmotif.engine.errors import DataError, UsageError
from fastmotif.engine.workers import Workers, thread_workers

FEWEST_THREADS = 32  # to keep tasks ready for, as more workers may join after the first
WORKER_WAIT = 3600  # seconds; a batch system may queue the workers for a while


@contextmanager
def cohort_workers(threads: int | None, scheduler: str | None, shared: Path) -> Iterator[Workers]:
    """Threads or, given a scheduler's address or file, its workers, which must see the folder `shared`."""
    if scheduler is None:
        with thread_workers(threads) as workers:
            yield workers
        return
    try:
        from distributed import Client, KilledWorker
        from distributed.client import FutureCancelledError
    except ImportError:
        raise UsageError("--scheduler needs Dask; install it with: pip install 'dask[distributed]'") from None
    where = {"scheduler_file" if scheduler.endswith(".json") else "address": scheduler}
    if "scheduler_file" in where:
        Path(scheduler).stat()  # Dask would wait for a missing file without end
    try:
        client = Client(**where, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        problem = (
            f"no Dask scheduler answers ({error}); check the address, and the TLS settings if it has them"
        )
        raise DataError(scheduler, problem) from error
    with client:
        try:
            client.wait_for_workers(1, WORKER_WAIT)
        except TimeoutError:
            raise DataError(scheduler, "no worker has joined in an hour; start some") from None
        for worker, fault in client.run(_fault_of_worker, shared, __version__, on_error="return").items():
            if fault:
                problem = (
                    fault if isinstance(fault, str) else f"cannot run fastmotif ({fault}); install it there"
                )
                raise DataError(scheduler, f"worker {worker} {problem}")
        executor = client.get_executor(pure=False)
        try:
            yield Workers(executor, max(threads or FEWEST_THREADS, sum(client.nthreads().values())))
        except (KilledWorker, FutureCancelledError, ConnectionError) as error:
            problem = f"the cluster lost a task ({error}); see its log, and give workers more memory or time"
            raise DataError(scheduler, problem) from error
        finally:
            executor.shutdown(wait=False)


def _fault_of_worker(shared: Path, version: str) -> str:
    if version != __version__:
        return f"has fastmotif {__version__}, not {version}; install the same everywhere"
    return "" if shared.is_dir() else f"cannot see {shared}; give an --out on a file system that all share"
