"""Lines of 64 numbers as a Numba type that lives in vector registers.

LLVM splits a line into whatever registers the processor has. Numba's own loops can neither keep
a sum there nor permute within one, which costs the kernels a factor of 2 to 10.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from ..blocks import LINE, LINE_BITS


class Line(types.Type):  # type: ignore[misc]
    """64 floats of one precision."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Line({dtype})")


class _LineModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, line: Line) -> None:
        super().__init__(
            manager, line, ir.VectorType(manager.lookup(line.dtype).get_value_type(), LINE)
        )


register_model(Line)(_LineModel)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    start = builder.gep(data, [builder.mul(index, index.type(LINE))])
    return builder.bitcast(start, context.get_value_type(Line(array_type.dtype)).as_pointer())


def _shuffled(builder: Any, line: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(line, line, ir.VectorType(ir.IntType(32), LINE)(places))


def _load(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return Line(array.dtype)(array, types.int64), emit


def _store(typing: Any, array: Any, index: Any, line: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.none(array, types.int64, line), emit


def _add_product(typing: Any, total: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = builder.fmul(values[1], values[2], flags=["contract"])
        return builder.fadd(values[0], product, flags=["contract"])

    return total(total, left, right), emit


def _filled(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = context.get_value_type(signature.return_type)(None)
        return _shuffled(
            builder, builder.insert_element(empty, values[0], ir.IntType(32)(0)), [0] * LINE
        )

    return Line(value)(value), emit


def _negated(typing: Any, line: Any) -> Any:
    return line(line), lambda context, builder, signature, values: builder.fneg(values[0])


def _flipped(typing: Any, line: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result, bits = values
        for bit in (1 << place for place in range(LINE_BITS)):
            before = builder.block
            with builder.if_then(
                builder.icmp_unsigned("!=", builder.and_(bits, bits.type(bit)), bits.type(0))
            ):
                swapped, inside = (
                    _shuffled(builder, result, [i ^ bit for i in range(LINE)]),
                    builder.block,
                )
            merged = builder.phi(result.type)
            merged.add_incoming(result, before)
            merged.add_incoming(swapped, inside)
            result = merged
        return result

    return line(line, types.int64), emit


# load(array, k) and store(array, k, line) move line k of a flat array.
load, store = intrinsic(_load), intrinsic(_store)
# filled(x) repeats one number.
filled = intrinsic(_filled)
# add_product(a, b, c) is a + b c, and flipped(line, mask)[i] is line[i ^ mask].
add_product, negated, flipped = intrinsic(_add_product), intrinsic(_negated), intrinsic(_flipped)
