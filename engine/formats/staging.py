"""Where a result is written: a locked, hidden sibling of its folder, from which it is renamed into place.

.NAME.fastmotif-partial/lock    held by the run; the system lets go of it if the run is killed
                        new/    the draft
                        old/    the earlier result, for the instant between two renames
"""

import errno
import fcntl
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from fastmotif.engine.errors import UsageError

NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # as some cluster file systems answer


@dataclass(frozen=True)
class Staging:
    target: Path
    folder: Path

    @property
    def draft(self) -> Path:
        return self.folder / "new"

    def publish(self) -> None:
        if self.target.exists():
            earlier = self.target.rename(self.folder / "old")
            shutil.copymode(earlier, self.draft)  # a folder that was private stays so
        self.draft.rename(self.target)

    def tidy(self) -> None:
        """Drop the draft. The earlier result goes too, or back to its place if it has no successor."""
        earlier = self.folder / "old"
        if earlier.exists() and self.draft.exists():
            earlier.rename(self.target)
        shutil.rmtree(earlier, ignore_errors=True)
        shutil.rmtree(self.draft, ignore_errors=True)


@contextmanager
def staged(target: Path) -> Iterator[Staging]:
    """Yield an empty draft of the folder `target`, and leave nothing behind but what was published."""
    staging = Staging(target, target.parent / f".{target.name}.fastmotif-partial")
    with _lock(staging):
        staging.tidy()
        try:
            staging.draft.mkdir()
            yield staging
        finally:
            staging.tidy()
            shutil.rmtree(staging.folder, ignore_errors=True)


def _lock(staging: Staging) -> IO[str]:
    busy = f"{staging.target}: another run is writing here; wait, or give another --out"
    try:
        staging.folder.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"{staging.target}: no folder can be made in {staging.target.parent} ({error.strerror}); "
            "give --out a new folder inside one that you can write to"
        ) from error
    path = staging.folder / "lock"
    lock = path.open("w")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(lock.fileno()), path.stat()):  # else a run that just ended removed it
            return lock
    except OSError as error:
        if error.errno in NO_LOCKS:
            if not staging.draft.exists():
                return lock
            busy += f". If that run was killed, remove {staging.draft}"
    lock.close()
    raise UsageError(busy)
