"""Building an ONNX graph one operator at a time."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper


class Graph:
    """Each call adds a node and gives the name of its result. An array stands for a constant."""

    def __init__(self, columns: list[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self._taken = set(columns)

    def input(self, name: str, kind: int = TensorProto.DOUBLE, width: int = 1) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", width]))
        return name

    def __call__(self, operator: str, *operands: Any, results: int = 1, **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self._constant(item) for item in operands]
        outputs = [self._fresh() for _ in range(results)]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs[0]

    def _constant(self, values: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values), self._fresh()))
        return self.constants[-1].name

    def _fresh(self) -> str:
        name = f"_{len(self._taken)}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name
