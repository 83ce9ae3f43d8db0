"""Writing ONNX nodes as arithmetic."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import GraphProto, ValueInfoProto, helper, numpy_helper

ROWS = "rows"
FLOAT64, INT64, BOOL, TEXT = map(np.dtype, (np.float64, np.int64, np.bool_, np.object_))


class Graph:
    def __init__(self, input_names: Iterable[str]) -> None:
        self.proto = GraphProto(name="fitserve")
        self._input_names = frozenset(input_names)  # the user's, to which all others give way
        self._serials = count()

    def input(self, name: str, dtype: DTypeLike) -> "Value":
        value = Value(self, name, np.dtype(dtype))
        self.proto.input.append(value.described([ROWS]))
        return value

    def output(self, name: str, value: "Value", shape: Sequence[int | str]) -> None:
        named = Value(self, self._unused(name), value.dtype)
        self.proto.node.append(helper.make_node("Identity", [value.name], [named.name]))
        self.proto.output.append(named.described(shape))

    def constant(self, values: ArrayLike, dtype: DTypeLike) -> "Value":
        value = self._new("constant", dtype)
        self.proto.initializer.append(numpy_helper.from_array(np.array(values, dtype), value.name))
        return value

    def node(
        self, op: str, inputs: Sequence["Value"], dtype: DTypeLike, **attributes: Any
    ) -> "Value":
        value, names = self._new(op, dtype), [operand.name for operand in inputs]
        self.proto.node.append(helper.make_node(op, names, [value.name], **attributes))
        return value

    def _new(self, kind: str, dtype: DTypeLike) -> "Value":
        return Value(self, self._unused(f"{kind}_{next(self._serials)}"), np.dtype(dtype))

    def _unused(self, name: str) -> str:
        while name in self._input_names:
            name += "_"
        return name


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. Plain numbers and arrays that meet it take its type."""

    graph: Graph
    name: str
    dtype: np.dtype

    def described(self, shape: Sequence[int | str]) -> ValueInfoProto:
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, kind, shape)

    def apply(self, op: str, *operands: "Operand", **attributes: Any) -> "Value":
        return self.graph.node(op, [self, *map(self._lifted, operands)], self.dtype, **attributes)

    def test(self, op: str, *operands: "Operand") -> "Value":
        return self.graph.node(op, [self, *map(self._lifted, operands)], BOOL)

    def __add__(self, other: "Operand") -> "Value":
        return self.apply("Add", other)

    def __sub__(self, other: "Operand") -> "Value":
        return self.apply("Sub", other)

    def __mul__(self, other: "Operand") -> "Value":
        return self.apply("Mul", other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self.apply("Div", other)

    def __floordiv__(self, other: float) -> "Value":
        return (self / other).apply("Floor")

    def __mod__(self, other: float) -> "Value":
        """With the divisor's sign, as in Python. ONNX's own Mod has the dividend's."""
        return self - self // other * other

    def astype(self, dtype: DTypeLike) -> "Value":
        to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self if self.dtype == dtype else self.graph.node("Cast", [self], dtype, to=to)

    def clip(self, low: ArrayLike, high: ArrayLike) -> "Value":
        return self.apply("Max", low).apply("Min", high)

    def replace(self, where: "Value", by: "Operand") -> "Value":
        return self.graph.node("Where", [where, self._lifted(by), self], self.dtype)

    def take(self, places: "Operand", axis: int) -> "Value":
        return self.apply("Gather", self._lifted(places, INT64), axis=axis)

    def unsqueeze(self, axis: int) -> "Value":
        return self.apply("Unsqueeze", self._lifted([axis], INT64))

    def transpose(self, *axes: int) -> "Value":
        return self.apply("Transpose", perm=axes)

    def _lifted(self, operand: "Operand", dtype: np.dtype | None = None) -> "Value":
        if isinstance(operand, Value):
            return operand
        return self.graph.constant(operand, self.dtype if dtype is None else dtype)


Operand = Value | ArrayLike


def side_by_side(matrices: Sequence[Value]) -> Value:
    first, *others = matrices
    return first.apply("Concat", *others, axis=1) if others else first


def as_columns(vectors: Iterable[Value]) -> Value:
    return side_by_side([vector.unsqueeze(1) for vector in vectors])
