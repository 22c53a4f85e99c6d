import json
import os
import subprocess
import sys
from pathlib import Path

from fuzz import SHARES


def test_damaged_inputs_give_a_result_or_one_line():
    """FASTMOTIF_FUZZ=100000 makes this the long run. Bounds checks need a process of their own."""
    count = int(os.environ.get("FASTMOTIF_FUZZ", 3000))
    command = [sys.executable, Path(__file__).with_name("fuzz.py"), "0", str(count)]
    done = subprocess.run(
        command, env={**os.environ, "NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True
    )
    last_line = done.stdout.rstrip().rpartition("\n")[2]
    assert done.returncode == 0, f"{last_line}\n{done.stderr}"
    # Inputs that were all refused at once, or all harmless, would test nothing.
    outcomes = json.loads(last_line)
    for kind in SHARES:
        assert 0.1 < outcomes[f"{kind} accepted"] / outcomes[f"{kind} refused"] < 10
