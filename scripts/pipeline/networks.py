"""The two stages as ONNX graphs. They compute what encoder.py and stages.py do."""

from pathlib import Path

from onnx import TensorProto
from torch import nn

from .encoder import BUCKETS, HEADS, MASKED, Encoder, Layer, bucket_table
from .graph import Graph
from .stages import SHARPNESS, Reader, Screen

# Every distance past this shares one embedding.
FARTHEST = 1024


class EncoderGraph(Graph):
    def __init__(self, stage: Screen | Reader, quantize: bool) -> None:
        super().__init__(stage, quantize)
        self.encoder: Encoder = stage.encoder
        self.length = self.op("Gather", self.op("Shape", "ids"), 1)
        self.is_token = self.op("Cast", self.op("Greater", "ids", 0), to=TensorProto.FLOAT)
        self.padding = self.op("Unsqueeze", self.op("Mul", self.op("Sub", 1.0, self.is_token), MASKED), [1, 2])
        self.positions = self.halved(self.encoder.positions)

    def embed(self) -> str:
        states = self.look_up(self.encoder.words, "ids")
        if not self.encoder.relative:
            places = self.op("Min", self.op("Range", 0, self.length, 1), 2 * BUCKETS - 1)
            states = self.op("Add", states, self.op("Gather", self.positions, places))
        return self.norm(self.encoder.norm, states)

    def _heads(self, rows: str) -> str:
        return self.op("Transpose", self.op("Reshape", rows, [0, 0, HEADS, -1]), perm=[0, 2, 1, 3])

    def _times_transposed(self, left: str, right: str) -> str:
        return self.op("MatMul", left, self.op("Transpose", right, perm=[0, 1, 3, 2]))

    def _at_distances(self, projection: nn.Linear, distances: str) -> str:
        table = self.op("Reshape", self.linear(projection, self.positions), [1, 2 * BUCKETS, HEADS, -1])
        clipped = self.op("Add", self.op("Clip", distances, -FARTHEST, FARTHEST), FARTHEST)
        buckets = self.op("Gather", self.constant(bucket_table(FARTHEST), "buckets"), clipped)
        return self.op("Transpose", self.op("Gather", table, buckets, axis=1), perm=[0, 2, 1, 3])

    def _by_position(self, by_distance: str) -> str:
        n = self.op("Unsqueeze", self.length, [0])
        flat = self.op("Slice", self.op("Reshape", by_distance, [0, 0, -1]), self.op("Sub", n, 1), [-1], [2])
        return self.op("Slice", self.op("Reshape", flat, self.op("Concat", [0, 0], n, [-1], axis=0)), [0], n, [3])

    def _distance_scores(self, layer: Layer, query: str, key: str, first_only: bool) -> str:
        minus_n = self.op("Neg", self.length)
        if first_only:
            distances = self.op("Range", 0, minus_n, -1)
            from_query = self._times_transposed(query, self._at_distances(layer.key, distances))
            products = self.op("Mul", key, self._at_distances(layer.query, distances))
            return self.op(
                "Add", from_query, self.op("Unsqueeze", self.op("ReduceSum", products, [3], keepdims=0), [2])
            )
        falling = self.op("Range", self.op("Sub", self.length, 1), self.op("Sub", minus_n, 1), -1)
        keys, queries = self._at_distances(layer.key, falling), self._at_distances(layer.query, self.op("Neg", falling))
        from_key = self.op("Transpose", self._by_position(self._times_transposed(key, queries)), perm=[0, 1, 3, 2])
        return self.op("Add", self._by_position(self._times_transposed(query, keys)), from_key)

    def layer(self, layer: Layer, states: str, first_only: bool = False) -> str:
        kept = self.op("Slice", states, [0], [1], [1]) if first_only else states
        query = self._heads(self.linear(layer.query, kept))
        key, value = self._heads(self.linear(layer.key, states)), self._heads(self.linear(layer.value, states))
        scores = self._times_transposed(query, key)
        if self.encoder.relative:
            scores = self.op("Add", scores, self._distance_scores(layer, query, key, first_only))
        scale = (self.encoder.width // HEADS * (3 if self.encoder.relative else 1)) ** -0.5
        weights = self.op("Softmax", self.op("Add", self.op("Mul", scores, scale), self.padding))
        mixed = self.op("Transpose", self.op("MatMul", weights, value), perm=[0, 2, 1, 3])
        merged = self.linear(layer.merge, self.op("Reshape", mixed, [0, 0, self.encoder.width]))
        kept = self.norm(layer.attention_norm, self.op("Add", kept, merged))
        thought = self.linear(layer.narrow, self.op("Gelu", self.linear(layer.widen, kept)))
        return self.norm(layer.output_norm, self.op("Add", kept, thought))


def save_screen(screen: Screen, folder: Path, quantize: bool) -> None:
    graph = EncoderGraph(screen, quantize)
    states = graph.embed()
    for layer in screen.encoder.layers:
        states = graph.layer(layer, states)
    total = graph.op("ReduceSum", graph.op("Mul", states, graph.op("Unsqueeze", graph.is_token, [2])), [1], keepdims=0)
    means = graph.op("Div", total, graph.op("ReduceSum", graph.is_token, [1]))
    direction = graph.op("Mul", graph.op("LpNormalization", means), SHARPNESS**0.5)
    graph.save(folder / "screen.onnx", graph.op("Concat", direction, graph.linear(screen.lean, means), axis=1))


def save_reader(reader: Reader, folder: Path, quantize: bool) -> None:
    """In two files: each stays under 50 MB, and more training leaves the lower one as it is."""
    layers, frozen = reader.encoder.layers, reader.encoder.frozen
    graph = EncoderGraph(reader, quantize)
    states = graph.embed()
    for layer in layers[:frozen]:
        states = graph.layer(layer, states)
    graph.save(folder / "reader-lower.onnx", states)

    graph, states = EncoderGraph(reader, quantize), "states"
    for layer in layers[frozen:]:
        states = graph.layer(layer, states, first_only=layer is layers[-1])
    pooled = graph.op("Gelu", graph.linear(reader.pool, graph.op("Squeeze", states, [1])))
    graph.save(folder / "reader-upper.onnx", graph.linear(reader.answer, pooled), reader.encoder.width)
