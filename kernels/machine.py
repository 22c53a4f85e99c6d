"""Processor instructions that Numba does not expose."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastmotif.kernels.compile import I32, inner


def _lowest_bit(_: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(word), generate


def _float_bits(_: Any, value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.IntType(32))

    return types.int32(types.float32), generate


def _exchange(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells = context.make_array(signature.args[0])(context, builder, arguments[0])
        return builder.atomic_rmw(
            "xchg", cgutils.gep(builder, cells.data, arguments[1]), arguments[2], "acq_rel"
        )

    return types.int32(array, types.intp, types.int32), generate


# Numba's `int` leaves an unsigned number unsigned, and its sum with a signed one is a float.
as_int = cast("Callable[[Any], int]", np.int64)
lowest_bit = cast("Callable[[np.uint64], int]", intrinsic(_lowest_bit))
float_bits = cast("Callable[[np.float32], int]", intrinsic(_float_bits))
exchange = cast("Callable[[I32, int, int], int]", intrinsic(_exchange))
sched_yield = types.ExternalFunction("sched_yield", types.int32())


@inner
def acquire(locks: I32, index: int) -> None:
    while exchange(locks, index, 1):
        sched_yield()  # with more threads than cores, the holder may be waiting for this core


@inner
def release(locks: I32, index: int) -> None:
    exchange(locks, index, 0)
