"""Make Ctrl-C, and a scheduler's request to stop, always end the run through the same tidying."""

import _thread
import signal
import threading
import traceback
from types import FrameType

RETRY_SECONDS = 0.02


def handle_interrupts() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as a shell leaves SIGINT for a background job
            signal.signal(number, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """LLVM calls back into Python while Numba compiles or loads a kernel, and would drop an exception."""
    modules = (caller.f_globals.get("__name__", "") for caller, _ in traceback.walk_stack(frame))
    if not any(module.startswith("llvmlite.binding") for module in modules):
        raise KeyboardInterrupt
    threading.Timer(RETRY_SECONDS, _thread.interrupt_main, [number]).start()
