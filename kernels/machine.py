"""Processor instructions that Numba does not expose."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastmotif.kernels.compile import I32, inner

RUN = 32


def _lowest_bit(_: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(word), generate


def _bit_count(_: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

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


def _call_with_six(_: Any, address: Any, words: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [ir.IntType(64)] * 6)
        function = builder.inttoptr(arguments[0], kind.as_pointer())
        return builder.call(function, cgutils.unpack_tuple(builder, arguments[1]))

    return types.int32(types.int64, types.UniTuple(types.int64, 6)), generate


def _pointer_to(_: Any, address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), generate


def _copy_run(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def address(index: int) -> Any:
            array = context.make_array(signature.args[index])(context, builder, arguments[index])
            return cgutils.gep(builder, array.data, arguments[index + 1])

        cgutils.raw_memcpy(builder, address(2), address(0), ir.IntType(64)(RUN), source.dtype.bitwidth // 8)

    return types.void(source, types.intp, target, types.intp), generate


# Numba's `int` leaves an unsigned number unsigned, and its sum with a signed one is a float.
as_int = cast("Callable[[Any], int]", np.int64)
lowest_bit = cast("Callable[[np.uint64], int]", intrinsic(_lowest_bit))
bit_count = cast("Callable[[np.uint64], int]", intrinsic(_bit_count))
float_bits = cast("Callable[[np.float32], int]", intrinsic(_float_bits))
exchange = cast("Callable[[I32, int, int], int]", intrinsic(_exchange))
call_with_six = cast("Callable[[int, tuple[int, ...]], int]", intrinsic(_call_with_six))  # a C function
pointer_to = cast("Callable[[int], Any]", intrinsic(_pointer_to))
copy_run = cast("Callable[[Any, int, Any, int], None]", intrinsic(_copy_run))  # RUN items, with no check
sched_yield = types.ExternalFunction("sched_yield", types.int32())


@inner
def acquire(locks: I32, index: int) -> None:
    while exchange(locks, index, 1):
        sched_yield()  # with more threads than cores, the holder may be waiting for this core


@inner
def release(locks: I32, index: int) -> None:
    exchange(locks, index, 0)
