"""Lines of numbers as a Numba type that lives in vector registers.

LLVM splits a line into whatever registers the processor has. Numba's own loops can neither keep
a sum there nor permute within one, which costs the kernels a factor of 2 to 10.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from llvmlite import ir
from numba import config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

from .compiling import Function, compiled

if TYPE_CHECKING:
    from numba.core.base import BaseContext
    from numba.core.datamodel import DataModelManager
    from numba.core.typing import Context, Signature

    _Values: TypeAlias = Sequence[ir.Value]
    _Emitter: TypeAlias = Callable[[BaseContext, ir.IRBuilder, Signature, _Values], ir.Value | None]
    # An intrinsic is given the types of its arguments, and returns a signature and an emitter.
    _Definition: TypeAlias = tuple[Signature, _Emitter]

# Sums of this size keep the multipliers busy and still fit in registers. Larger ones spill.
SUM_BYTES = 512 if "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features()) else 256


def compiled_for(width: int, is_complex: bool) -> Callable[[Function], Function]:
    """Compile a kernel that closes over these constants, under a name of its own.

    Two variants that different processes have cached could otherwise get the same symbol.
    """

    def decorate(kernel: Function) -> Function:
        kernel.__qualname__ += f"_{width}_{'complex' if is_complex else 'real'}"
        return compiled(kernel)

    return decorate


class Line(types.Type):  # type: ignore[misc]
    """So many floats of one precision. The width is a power of 2."""

    def __init__(self, dtype: types.Float, width: int) -> None:
        self.dtype = dtype
        self.width = width
        super().__init__(f"Line({dtype}, {width})")


class _LineModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: DataModelManager, line: Line) -> None:
        element = manager.lookup(line.dtype).get_value_type()
        super().__init__(manager, line, ir.VectorType(element, line.width))


register_model(Line)(_LineModel)


def _address(
    context: BaseContext,
    builder: ir.IRBuilder,
    array_type: types.Array,
    width: int,
    array: ir.Value,
    index: ir.Value,
) -> ir.Value:
    data = context.make_array(array_type)(context, builder, array).data
    start = builder.gep(data, [builder.mul(index, index.type(width))])
    line_type = context.get_value_type(Line(array_type.dtype, width))
    return builder.bitcast(start, line_type.as_pointer())


def _shuffled(builder: ir.IRBuilder, line: ir.Value, places: list[int]) -> ir.Value:
    return builder.shuffle_vector(line, line, ir.VectorType(ir.IntType(32), len(places))(places))


def _load(
    typing: Context, array: types.Array, index: types.Integer, width: types.IntegerLiteral
) -> _Definition:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> ir.Value:
        address = _address(context, builder, array, width.literal_value, *values[:2])
        return builder.load(address, align=4)

    return Line(array.dtype, width.literal_value)(array, types.int64, width), emit


def _store(typing: Context, array: types.Array, index: types.Integer, line: Line) -> _Definition:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> None:
        *place, numbers = values
        builder.store(numbers, _address(context, builder, array, line.width, *place), align=4)

    return types.none(array, types.int64, line), emit


def _add_product(typing: Context, total: Line, left: Line, right: Line) -> _Definition:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> ir.Value:
        product = builder.fmul(values[1], values[2], flags=["contract"])
        return builder.fadd(values[0], product, flags=["contract"])

    return total(total, left, right), emit


def _filled(typing: Context, value: types.Float, width: types.IntegerLiteral) -> _Definition:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> ir.Value:
        empty = context.get_value_type(signature.return_type)(None)
        in_first_lane = builder.insert_element(empty, values[0], ir.IntType(32)(0))
        return _shuffled(builder, in_first_lane, [0] * width.literal_value)

    return Line(value, width.literal_value)(value, width), emit


def _negated(typing: Context, line: Line) -> _Definition:
    return line(line), lambda context, builder, signature, values: builder.fneg(values[0])


def _turned(typing: Context, line: Line) -> _Definition:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> ir.Value:
        swapped = _shuffled(builder, values[0], [i ^ 1 for i in range(line.width)])
        return builder.fmul(
            swapped, swapped.type([-1.0, 1.0] * (line.width // 2)), flags=["contract"]
        )

    return line(line), emit


def _sum_of(typing: Context, left: Line, right: Line) -> _Definition:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> ir.Value:
        return builder.fadd(*values, flags=["contract"])

    return left(left, right), emit


def _lane_sum(typing: Context, line: Line) -> _Definition:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> ir.Value:
        total = values[0]
        while half := total.type.count // 2:
            halves = (_shuffled(builder, total, [*range(at, at + half)]) for at in (0, half))
            total = builder.fadd(*halves)
        return builder.extract_element(total, ir.IntType(32)(0))

    return line.dtype(line), emit


def _is_odd(typing: Context, bits: types.Integer) -> _Definition:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> ir.Value:
        return builder.trunc(builder.ctpop(values[0]), ir.IntType(1))

    return types.boolean(bits), emit


def _flipped(typing: Context, line: Line, mask: types.Integer) -> _Definition:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> ir.Value:
        result, bits = values
        for bit in (1 << place for place in range(line.width.bit_length() - 1)):
            before = builder.block
            is_set = builder.icmp_unsigned("!=", builder.and_(bits, bits.type(bit)), bits.type(0))
            with builder.if_then(is_set):
                swapped = _shuffled(builder, result, [i ^ bit for i in range(line.width)])
                inside = builder.block
            merged = builder.phi(result.type)
            merged.add_incoming(result, before)
            merged.add_incoming(swapped, inside)
            result = merged
        return result

    return line(line, types.int64), emit


# load(array, k, width) and store(array, k, line) move line k of a flat array.
load = intrinsic(prefer_literal=True)(_load)
store = intrinsic(_store)
# filled(x, width) repeats one number. A width must be a constant.
filled = intrinsic(prefer_literal=True)(_filled)
# add_product(a, b, c) is a + b c, and flipped(line, mask)[i] is line[i ^ mask].
add_product = intrinsic(_add_product)
negated = intrinsic(_negated)
flipped = intrinsic(_flipped)
sum_of = intrinsic(_sum_of)
lane_sum = intrinsic(_lane_sum)
# Read as complex numbers, turned(line) is i times the line.
turned = intrinsic(_turned)
# Whether an odd number of bits is set.
is_odd = intrinsic(_is_odd)
