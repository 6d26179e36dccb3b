"""Products of small float32 matrices.

At PPO's sizes BLAS spends much of each call packing its operands, and the result depends on which
of its kernels was picked. Here a tile of the product stays in vector registers while it is summed,
and each element is summed in the same order whatever the CPU. Numba has no vector type, so the
innermost loops are written for its code generator.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gaesweep.algorithms.compiled.jit import Kernel, get_cpu_features
from gaesweep.algorithms.compiled.structs import StridedMatrix

# Rows are padded to a multiple of this many floats (a cache line), so tiles have no ragged side.
LANES = 16
# Six rows of this many floats fill three quarters of the CPU's vector registers.
_TILE_WIDTH = 64 if "+avx512f" in get_cpu_features() else LANES
# A single row needs this many floats to hide the latency of its multiply-adds.
LONG_LANES = 64
_INDEX = ir.IntType(32)


def pad_width(width: int, lanes: int = LANES) -> int:
    """Round `width` up to a multiple of `lanes`."""
    return -(-width // lanes) * lanes


def get_row_stride(width: int) -> int:
    """The floats to allocate for a row of weights, so that a column spans the cache's sets."""
    return pad_width(width) + (LANES if pad_width(width) % 256 == 0 else 0)


def allocate_aligned(*shape: int) -> np.ndarray:
    """A float32 array of zeros that starts on a cache line."""
    size = math.prod(shape)
    memory = np.zeros(size + LANES, np.float32)
    start = -memory.ctypes.data // memory.itemsize % LANES
    return memory[start : start + size].reshape(shape)


class _VectorBuilder:
    """Emits vector instructions on an intrinsic's matrix arguments, which it takes by index."""

    def __init__(
        self, context: Any, builder: Any, signature: Any, arguments: Any, width: int
    ) -> None:
        self._context, self._builder = context, builder
        self._types, self._arguments = signature.args, arguments
        self.vector_type = ir.VectorType(ir.FloatType(), width)

    def _get_array(self, matrix: int) -> Any:
        array_class = self._context.make_array(self._types[matrix])
        return array_class(self._context, self._builder, self._arguments[matrix])

    def _get_pointer(self, matrix: int, row: Any, column: Any, value_type: Any) -> Any:
        array = self._get_array(matrix)
        pointer = cgutils.get_item_pointer(
            self._context, self._builder, self._types[matrix], array, [row, column]
        )
        return self._builder.bitcast(pointer, value_type.as_pointer())

    def get_size(self, matrix: int, axis: int) -> Any:
        return self._builder.extract_value(self._get_array(matrix).shape, axis)

    def list_indices(self, start: Any, count: int) -> list[Any]:
        return [self._builder.add(start, start.type(offset)) for offset in range(count)]

    def load(self, matrix: int, row: Any, column: Any) -> Any:
        return self._builder.load(self._get_pointer(matrix, row, column, self.vector_type), align=4)

    def store(self, value: Any, matrix: int, row: Any, column: Any) -> None:
        self._builder.store(value, self._get_pointer(matrix, row, column, value.type), align=4)

    def broadcast(self, matrix: int, row: Any, column: Any) -> Any:
        scalar = self._builder.load(self._get_pointer(matrix, row, column, ir.FloatType()))
        vector = self._builder.insert_element(self.vector_type(None), scalar, _INDEX(0))
        return self.shuffle(vector, vector, [0] * self.vector_type.count)

    def prefetch(self, matrix: int, row: Any, column: Any) -> None:
        pointer = self._get_pointer(matrix, row, column, ir.IntType(8))
        function = cgutils.get_or_insert_function(
            self._builder.module,
            ir.FunctionType(ir.VoidType(), [pointer.type, _INDEX, _INDEX, _INDEX]),
            "llvm.prefetch.p0",
        )
        self._builder.call(function, [pointer, _INDEX(0), _INDEX(3), _INDEX(1)])

    def shuffle(self, first: Any, second: Any, lanes: Any) -> Any:
        mask = ir.VectorType(_INDEX, len(lanes))(list(lanes))
        return self._builder.shuffle_vector(first, second, mask)

    def allocate_sum(self) -> Any:
        return cgutils.alloca_once_value(self._builder, self.vector_type(None))

    def add_product(self, total: Any, first: Any, second: Any) -> None:
        function = cgutils.get_or_insert_function(
            self._builder.module,
            ir.FunctionType(self.vector_type, [self.vector_type] * 3),
            f"llvm.fmuladd.v{self.vector_type.count}f32",
        )
        result = self._builder.call(function, [first, second, self._builder.load(total)])
        self._builder.store(result, total)


@contextmanager
def _emit_loop(builder: Any, start: Any, stop: Any, step: int) -> Iterator[Any]:
    """Emit a loop that LLVM does not unroll: that gains no speed, and multiplies compile time."""
    module = builder.module
    with cgutils.for_range_slice(builder, start, stop, start.type(step)) as (index, _):
        yield index
        latch = builder.block
    option = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    loop_id = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop_id.operands = (loop_id, option)
    latch.terminator.set_metadata("llvm.loop", loop_id)


def _emit_tile(
    builder: Any, vectors: _VectorBuilder, rows: list, column: Any, multiplies: Any
) -> None:
    a, b, operand, out = range(4)
    totals = {row: vectors.allocate_sum() for row in rows}
    for row in rows:  # needed only after the loop, by when it has reached the cache
        vectors.prefetch(operand, row, column)
    with _emit_loop(builder, column.type(0), vectors.get_size(a, 1), 1) as k:
        b_row = vectors.load(b, k, column)
        for row, total in totals.items():
            vectors.add_product(total, vectors.broadcast(a, row, k), b_row)
    with builder.if_else(multiplies) as branches:
        for branch, combine in zip(branches, (builder.fmul, builder.fadd), strict=True):
            with branch:
                for row, total in totals.items():
                    result = combine(vectors.load(operand, row, column), builder.load(total))
                    vectors.store(result, out, row, column)


def _make_row_multiplier(height: int, widest: int) -> Any:
    """Build the intrinsic that does `matmul`'s work for rows `start` to `stop`, in tiles."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        multiplies, start, stop = arguments[4:]
        first_column = start.type(0)
        for width in sorted({widest, LANES}, reverse=True):
            vectors = _VectorBuilder(context, builder, signature, arguments, width)
            end_column = builder.and_(vectors.get_size(3, 1), start.type(-width))
            with (
                _emit_loop(builder, first_column, end_column, width) as column,
                _emit_loop(builder, start, stop, height) as row,
            ):
                _emit_tile(builder, vectors, vectors.list_indices(row, height), column, multiplies)
            first_column = end_column

    def multiply_rows(_: Any, a: Any, b: Any, c: Any, out: Any, flag: Any, i: Any, j: Any) -> Any:
        return types.void(a, b, c, out, types.boolean, types.intp, types.intp), generate_code

    return intrinsic(multiply_rows)


_multiply_by_six_rows = _make_row_multiplier(6, _TILE_WIDTH)
_multiply_by_five_rows = _make_row_multiplier(5, _TILE_WIDTH)
_multiply_by_one_row = _make_row_multiplier(1, LONG_LANES)


@Kernel
def matmul(
    a: StridedMatrix, b: StridedMatrix, operand: StridedMatrix, out: StridedMatrix, multiplies: bool
) -> None:
    """Set out[:len(a)] to operand + a @ b, or to operand * (a @ b) if `multiplies`.

    `b` may have more rows than `a` has columns. The rows of `b`, `operand` and `out` are padded and
    contiguous, and `operand` may be `out`.
    """
    row_count = a.shape[0]
    # From 20 rows on, tiles of five and six rows leave none over.
    five_end = 5 * min(-row_count % 6, row_count // 5)
    six_end = row_count - (row_count - five_end) % 6
    _multiply_by_five_rows(a, b, operand, out, multiplies, 0, five_end)
    _multiply_by_six_rows(a, b, operand, out, multiplies, five_end, six_end)
    _multiply_by_one_row(a, b, operand, out, multiplies, six_end, row_count)


def _make_dot(width: int) -> Any:
    """Build `dot(a, i, b, j)`: a[i] @ b[j], for rows whose length is a multiple of `width`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = _VectorBuilder(context, builder, signature, arguments, width)
        i, j, total = arguments[1], arguments[3], vectors.allocate_sum()
        with _emit_loop(builder, i.type(0), vectors.get_size(0, 1), width) as k:
            vectors.add_product(total, vectors.load(0, i, k), vectors.load(2, j, k))
        sums = builder.load(total)
        while half := sums.type.count // 2:
            halves = (vectors.shuffle(sums, sums, range(k, k + half)) for k in (0, half))
            sums = builder.fadd(*halves)
        return builder.extract_element(sums, _INDEX(0))

    def dot(_: Any, a: Any, i: Any, b: Any, j: Any) -> Any:
        return types.float32(a, types.intp, b, types.intp), generate_code

    return intrinsic(dot)


dot_rows, dot_long_rows = _make_dot(LANES), _make_dot(LONG_LANES)


def _generate_transpose(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    vectors = _VectorBuilder(context, builder, signature, arguments, 8)
    zero = context.get_constant(types.intp, 0)
    with (
        _emit_loop(builder, zero, vectors.get_size(0, 1), 8) as j,
        _emit_loop(builder, zero, vectors.get_size(0, 0), 8) as i,
    ):
        block = [vectors.load(0, row, j) for row in vectors.list_indices(i, 8)]
        # Swap the off-diagonal sub-blocks of size 4, then 2, then 1.
        for size in (4, 2, 1):
            upper = [8 + lane - size if lane & size else lane for lane in range(8)]
            lower = [lane + size for lane in upper]
            block = [
                vectors.shuffle(
                    block[row & ~size], block[row | size], lower if row & size else upper
                )
                for row in range(8)
            ]
        for row, vector in zip(vectors.list_indices(j, 8), block, strict=True):
            vectors.store(vector, 1, row, i)


# `transpose(matrix, out)` sets out to matrix.T. Both axes are padded.
transpose: Any = intrinsic(lambda _, matrix, out: (types.void(matrix, out), _generate_transpose))
