"""A small builder of ONNX graphs that stores weights either as they are or in rounded blocks."""

from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from .blocks import BLOCK_SIZE, round_to_blocks

Value = str | Tensor | int | float | list[int]

# MatMulNBits rounds activations to 8 bits block by block, so a score does not depend on its batch.
INT8_ACTIVATIONS = 4


def _bits(weights: Tensor) -> int:
    return 8 if weights.requires_grad else 4


class Graph:
    """Weights keep the names that `model` gives them, so that they can be read back for more training."""

    def __init__(self, model: nn.Module, quantize: bool) -> None:
        self.names = {id(weights): name for name, weights in model.named_parameters()}
        self.quantize = quantize
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, TensorProto] = {}

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.constant(torch.as_tensor(value)) for value in inputs]
        output = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def constant(self, tensor: Tensor, name: str = "") -> str:
        name = name or self.names.get(id(tensor), f"constant{len(self.constants)}")
        self.constants[name] = numpy_helper.from_array(tensor.detach().numpy(), name)
        return name

    def halved(self, weights: Tensor) -> str:
        """For weights that lose nothing in 16 bits."""
        return self.op("Cast", self.constant(weights.half(), self.names[id(weights)]), to=TensorProto.FLOAT)

    def _blocks(self, weights: Tensor) -> tuple[str, str]:
        name = self.names[id(weights)]
        if f"{name}.blocks" not in self.constants:
            blocks = round_to_blocks(weights, _bits(weights))
            self.constant(blocks.packed(), f"{name}.blocks")
            self.constant(blocks.scales, f"{name}.scales")
        return f"{name}.blocks", f"{name}.scales"

    def _unpack(self, blocks: str, scales: str, bits: int, shape: list[int]) -> str:
        byte = torch.arange(256.0)
        levels_of_byte = torch.stack([byte % 16 - 8, byte // 16 - 8] if bits == 4 else [byte - 128], 1)
        levels = self.op("Gather", levels_of_byte, self.op("Cast", blocks, to=TensorProto.INT32))
        steps = self.op("Unsqueeze", self.op("Cast", scales, to=TensorProto.FLOAT), [-2, -1])
        return self.op("Reshape", self.op("Mul", levels, steps), shape)

    def linear(self, layer: nn.Linear, rows: str) -> str:
        if not self.quantize or layer.out_features < BLOCK_SIZE[8]:
            return self.op("Add", self.op("MatMul", rows, self.op("Transpose", layer.weight)), layer.bias)
        bits = _bits(layer.weight)
        blocks, scales = self._blocks(layer.weight)
        shape = {"K": layer.in_features, "N": layer.out_features, "bits": bits, "block_size": BLOCK_SIZE[bits]}
        inputs = (rows, blocks, self.op("Cast", scales, to=TensorProto.FLOAT), "", "", layer.bias)
        return self.op("MatMulNBits", *inputs, domain="com.microsoft", accuracy_level=INT8_ACTIVATIONS, **shape)

    def look_up(self, table: Tensor, ids: str) -> str:
        if not self.quantize:
            return self.op("Gather", table, ids)
        blocks, scales = (self.op("Gather", part, ids) for part in self._blocks(table))
        return self._unpack(blocks, scales, _bits(table), [0, 0, table.shape[1]])

    def norm(self, layer: nn.LayerNorm, rows: str) -> str:
        return self.op("LayerNormalization", rows, layer.weight, layer.bias, epsilon=layer.eps)

    def save(self, path: Path, output: str, states_width: int | None = None) -> None:
        """Every graph takes `ids`. One that carries on from another takes that one's output as `states`."""
        inputs = [helper.make_tensor_value_info("ids", TensorProto.INT64, ["batch", "length"])]
        if states_width:
            inputs.append(helper.make_tensor_value_info("states", TensorProto.FLOAT, ["batch", "length", states_width]))
        nodes = [*self.nodes, helper.make_node("Identity", [output], ["output"])]
        outputs = [helper.make_tensor_value_info("output", TensorProto.FLOAT, None)]
        graph = helper.make_graph(nodes, path.stem, inputs, outputs, list(self.constants.values()))
        versions = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=versions, ir_version=10), path)
