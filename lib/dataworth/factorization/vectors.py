"""A float32 vector that kernels keep in registers.

Plain loops over a few factors spend most of their time on loop set-up and alias checks. These
operations are single SIMD instructions, and add in a fixed order, so every CPU gives the same bits.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

_INT32 = ir.IntType(32)
# Callers leave out an intrinsic's first argument, which numba's type hints do not know.
intrinsic: Any = extending.intrinsic


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Vector({width})")

    @property
    def llvm(self) -> ir.VectorType:
        return ir.VectorType(ir.FloatType(), self.width)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def lanes(width: int) -> tuple[bool, ...]:
    """Carries a width into a kernel at compile time: a tuple's length is part of its type."""
    return (True,) * width


def _row_pointer(context: Any, builder: Any, array_type: Any, width: int, arguments: Any) -> Any:
    """Rows are `width` elements each, with no gaps. A constant stride saves a register."""
    array, row = arguments[:2]
    view = context.make_array(array_type)(context, builder, array)
    return builder.gep(view.data, [builder.mul(row, row.type(width))])


def _pick(builder: Any, vector: Any, positions: Any) -> Any:
    """Positions past the end read as zero."""
    mask = [min(position, vector.type.count) for position in positions]
    zeros = ir.Constant(vector.type, None)
    return builder.shuffle_vector(
        vector, zeros, ir.Constant(ir.VectorType(_INT32, len(mask)), mask)
    )


@intrinsic
def load(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    vector = Vector(len(width))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _row_pointer(context, builder, matrix, vector.width, arguments)
        return builder.load(builder.bitcast(pointer, vector.llvm.as_pointer()), align=4)

    return vector(matrix, types.intp, width), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _row_pointer(context, builder, matrix, vector.width, arguments)
        builder.store(arguments[2], builder.bitcast(pointer, vector.llvm.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(matrix, types.intp, vector), generate


@intrinsic
def prefetch(_: Any, array: Any, row: Any, width: Any) -> Any:
    """Start loading `width` floats of a row into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _row_pointer(context, builder, array, len(width), arguments)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, 4 * len(width), 64):
            line = cgutils.pointer_add(builder, pointer, offset, cgutils.voidptr_t)
            builder.call(function, [line, _INT32(0), _INT32(3), _INT32(1)])
        return context.get_dummy_value()

    return types.void(array, types.intp, width), generate


@intrinsic
def zeros(_: Any, width: Any) -> Any:
    vector = Vector(len(width))
    return vector(width), lambda *_: ir.Constant(vector.llvm, None)


@intrinsic
def times(_: Any, factor: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(vector.llvm, None), arguments[0], _INT32(0))
        return builder.fmul(_pick(builder, first, [0] * vector.width), arguments[1])

    return vector(types.float32, vector), generate


@intrinsic
def plus(_: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda context, builder, signature, pair: builder.fadd(*pair)


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = builder.fmul(*arguments)
        while terms.type.count > 1:
            half = 1 << (terms.type.count - 1).bit_length() - 1
            lower, upper = range(half), range(half, 2 * half)
            terms = builder.fadd(_pick(builder, terms, lower), _pick(builder, terms, upper))
        return builder.extract_element(terms, _INT32(0))

    return types.float32(left, right), generate
