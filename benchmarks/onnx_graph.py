"""BERT and the shipped network as ONNX graphs, for ONNX Runtime and OpenVINO."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from pyseg.models.model import Model
from pyseg.models.punctuator import Punctuator
from pyseg.models.shared.transformer import Transformer
from pyseg.nn.attention import rotary_tables
from pyseg_kernels import Array
from pyseg_kernels.reference import bigram_buckets

# ONNX Runtime has two fused operators for attention. Which is faster depends on the shape.
# OpenVINO takes the standard operators, and fuses them itself.
FUSED = ("Attention", "MultiHeadAttention")
STANDARD = "standard"


def inputs(model: Model, ids: Array) -> dict[str, Array]:
    """The graph's inputs for ids [B, T]."""
    count, length = ids.shape
    feeds = {"ids": ids, "positions": np.arange(length)[None].repeat(count, 0)}
    if isinstance(model.system, Punctuator):
        buckets = bigram_buckets(ids.ravel(), np.full(count, length), model.system.bigram_buckets)
        feeds["bigrams"] = buckets.reshape(count, length, 2)
    return feeds


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, model: Model, attention: str) -> None:
        assert isinstance(model.system, Transformer)
        self.system = model.system
        self.weights = model.weights
        self.attention = attention
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def node(self, op: str, *inputs: str | Array, fused: bool = False, **attributes: Any) -> str:
        return self.nodes_of(op, inputs, 1, fused, attributes)[0]

    def nodes_of(
        self,
        op: str,
        inputs: tuple[Any, ...],
        outputs: int,
        fused: bool,
        attributes: dict[str, Any],
    ) -> list[str]:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                name = f"constant{len(self.constants)}"
                self.constants.append(numpy_helper.from_array(np.array(value, order="C"), name))
            names.append(value if isinstance(value, str) else name)
        results = [f"{op}{len(self.nodes)}_{i}" for i in range(outputs)]
        domain = "com.microsoft" if fused else ""
        self.nodes.append(
            helper.make_node(op, names, results, results[0], None, domain, **attributes)
        )
        return results

    def product(self, x: str, layer: str) -> str:
        return self.node("MatMul", x, self.weights[f"{layer}.weight"])

    def linear(self, x: str, layer: str) -> str:
        return self.node("Add", self.product(x, layer), self.weights[f"{layer}.bias"])

    def add_and_norm(self, x: str, h: str, layer: str, norm: str) -> tuple[str, str]:
        """x + layer(h), and its normal form."""
        gain, bias = self.weights[f"{norm}.gain"], self.weights[f"{norm}.bias"]
        eps = {"epsilon": self.system.eps}
        if self.attention == STANDARD:
            total = self.node("Add", x, self.linear(h, layer))
            return total, self.node("LayerNormalization", total, gain, bias, **eps)
        operands = self.product(h, layer), x, gain, bias, self.weights[f"{layer}.bias"]
        if not isinstance(self.system, Punctuator):  # which alone needs the sum
            return "", self.nodes_of("SkipLayerNormalization", operands, 1, True, eps)[0]
        normed, _, _, total = self.nodes_of("SkipLayerNormalization", operands, 4, True, eps)
        return total, normed

    def embeddings(self) -> tuple[str, str]:
        def look_up(table: str, ids: str) -> str:
            return self.node("Gather", self.weights[f"encoder.embeddings.{table}.table"], ids)

        x = look_up("characters", "ids")
        norm = "encoder.embeddings.norm"
        if isinstance(self.system, Punctuator):
            pairs = look_up("bigrams.embedding", "bigrams")
            pairs = self.node("Reshape", pairs, np.array([0, 0, 2 * self.system.bigram_width]))
            return self.add_and_norm(x, pairs, "encoder.embeddings.bigrams.projection", norm)
        x = self.node("Add", x, look_up("positions", "positions"))
        gain, bias = self.weights[f"{norm}.gain"], self.weights[f"{norm}.bias"]
        return x, self.node("LayerNormalization", x, gain, bias, epsilon=self.system.eps)

    def attend(self, h: str, layer: str) -> str:
        heads = self.system.heads
        weight, bias = self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"]
        if self.attention == "Attention":
            return self.node("Attention", h, weight, bias, fused=True, num_heads=heads)
        products = [self.node("MatMul", h, part) for part in np.hsplit(weight, 3)]
        is_rotary = isinstance(self.system, Punctuator)
        if self.attention != STANDARD and not is_rotary:
            return self.node(self.attention, *products, bias, fused=True, num_heads=heads)

        q, k, v = (
            self.node("Add", *pair) for pair in zip(products, np.split(bias, 3), strict=True)
        )
        if self.attention != STANDARD:
            q, k = self.rotate_fused(q), self.rotate_fused(k)
            return self.node(self.attention, q, k, v, fused=True, num_heads=heads)

        head_width = self.system.width // heads
        q, k, v = (self.node("Reshape", x, np.array([0, 0, heads, head_width])) for x in (q, k, v))
        if is_rotary:
            q, k = self.rotate(q), self.rotate(k)
        scores = self.node(
            "MatMul",
            self.node("Transpose", q, perm=[0, 2, 1, 3]),
            self.node("Transpose", k, perm=[0, 2, 3, 1]),
        )
        p = self.node("Softmax", self.node("Mul", scores, np.array(head_width**-0.5, "f")))
        mixed = self.node("MatMul", p, self.node("Transpose", v, perm=[0, 2, 1, 3]))
        mixed = self.node("Transpose", mixed, perm=[0, 2, 1, 3])
        return self.node("Reshape", mixed, np.array([0, 0, self.system.width]))

    def rotate_fused(self, x: str) -> str:
        cos, sin = rotary_tables(self.system.positions, self.system.width // self.system.heads)
        halves = cos[:, 1::2], sin[:, 1::2]
        return self.node("RotaryEmbedding", x, "positions", *halves, fused=True, interleaved=1)

    def rotate(self, x: str) -> str:
        """x [B, T, H, D]"""
        head_width = self.system.width // self.system.heads
        cos, sin = (
            self.node("Gather", table[:, None], "positions")
            for table in rotary_tables(self.system.positions, head_width)
        )
        swapped = self.node("Gather", x, np.arange(head_width) ^ 1, axis=3)
        return self.node("Add", self.node("Mul", x, cos), self.node("Mul", swapped, sin))

    def feed_forward(self, h: str, layer: str) -> str:
        """As far as the GELU."""
        if isinstance(self.system, Punctuator):
            taps = self.weights[f"{layer}.convolution.taps"]
            h = self.node("Transpose", h, perm=[0, 2, 1])
            h = self.node(
                "Conv", h, taps.T[:, None], group=taps.shape[1], pads=[len(taps) // 2] * 2
            )
            h = self.node("Transpose", h, perm=[0, 2, 1])
        if self.attention == STANDARD:
            return self.node("Gelu", self.linear(h, f"{layer}.up"))
        bias = self.weights[f"{layer}.up.bias"]
        return self.node("BiasGelu", self.product(h, f"{layer}.up"), bias, fused=True)

    def logits(self) -> str:
        x, h = self.embeddings()
        is_pre_norm = isinstance(self.system, Punctuator)
        for block in (f"encoder.blocks.{i}" for i in range(self.system.layers)):
            mixed = self.attend(h, f"{block}.attention.qkv")
            x, h = self.add_and_norm(
                x if is_pre_norm else h, mixed, f"{block}.attention.out", f"{block}.attention_norm"
            )
            hidden = self.feed_forward(h, f"{block}.feed_forward")
            x, h = self.add_and_norm(
                x if is_pre_norm else h,
                hidden,
                f"{block}.feed_forward.down",
                f"{block}.feed_forward_norm",
            )
        return self.linear(h, "head")


def export(model: Model, attention: str) -> Any:
    """`attention` is one of FUSED, or STANDARD."""
    graph = _Graph(model, attention)
    logits = graph.logits()
    declared = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["B", "T", *value.shape[2:]])
        for name, value in inputs(model, np.zeros((1, 2), np.int64)).items()
    ]
    result = helper.make_tensor_value_info(logits, TensorProto.FLOAT, ["B", "T", model.output_size])
    return helper.make_model(
        helper.make_graph(graph.nodes, "pyseg", declared, [result], graph.constants),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)],
        ir_version=9,
    )
