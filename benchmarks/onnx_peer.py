"""BERT on ONNX Runtime, built straight from the fused operators that its transformer optimiser aims for."""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic

from pyseg.models.model import Model
from pyseg.models.shared.transformer import Transformer
from pyseg_kernels import Array
from pyseg_kernels.threads import thread_count

ATTENTIONS = (
    "Attention",
    "MultiHeadAttention",
)  # which is faster depends on the shape and the precision


def _graph(model: Model, attention: str) -> Any:
    a, weights = model.system, dict(model.weights)
    assert isinstance(a, Transformer)
    nodes: list[Any] = []

    def node(op: str, *inputs: str, outputs: int = 1, **attributes: Any) -> Any:
        names = [f"{op}{len(nodes)}_{i}" for i in range(outputs)]
        domain = "" if op in ("MatMul", "Add") else "com.microsoft"
        nodes.append(
            helper.make_node(op, inputs, names, name=names[0], domain=domain, **attributes)
        )
        return names[0]

    def residual(x: str, skip: str, linear: str, norm: str) -> str:
        delta = node("MatMul", x, f"{linear}.weight")
        return node(
            "SkipLayerNormalization",
            delta,
            skip,
            f"{norm}.gain",
            f"{norm}.bias",
            f"{linear}.bias",
            epsilon=a.eps,
        )

    tables = [
        f"encoder.embeddings.{name}"
        for name in ("characters.table", "positions.table", "norm.gain", "norm.bias")
    ]
    h = node(
        "EmbedLayerNormalization", "ids", "", *tables[:2], "", *tables[2:], outputs=2, epsilon=a.eps
    )
    for block in (f"encoder.blocks.{i}" for i in range(a.layers)):
        qkv = f"{block}.attention.qkv"
        if attention == "Attention":
            mixed = node(attention, h, f"{qkv}.weight", f"{qkv}.bias", num_heads=a.heads)
        else:
            parts = dict(
                zip(
                    (f"{qkv}.{part}" for part in "qkv"),
                    np.hsplit(weights.pop(f"{qkv}.weight"), 3),
                    strict=True,
                )
            )
            weights |= parts
            mixed = node(
                attention,
                *(node("MatMul", h, part) for part in parts),
                f"{qkv}.bias",
                num_heads=a.heads,
            )
        h = residual(mixed, h, f"{block}.attention.out", f"{block}.attention_norm")
        up = f"{block}.feed_forward.up"
        hidden = node("BiasGelu", node("MatMul", h, f"{up}.weight"), f"{up}.bias")
        h = residual(hidden, h, f"{block}.feed_forward.down", f"{block}.feed_forward_norm")
    logits = node("Add", node("MatMul", h, "head.weight"), "head.bias")
    graph = helper.make_graph(
        nodes,
        "bert",
        [helper.make_tensor_value_info("ids", TensorProto.INT32, ["B", "T"])],
        [helper.make_tensor_value_info(logits, TensorProto.FLOAT, ["B", "T", len(model.labels)])],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def predictor(model: Model, precision: str, attention: str) -> Callable[[Array], Array]:
    """ids -> logits. int8 is ONNX Runtime's dynamic quantisation."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bert.onnx")
        onnx.save(_graph(model, attention), path)
        if precision == "int8":
            logging.disable(logging.WARNING)  # its advice to optimise the graph first
            extra = {"DefaultTensorType": TensorProto.FLOAT}
            quantize_dynamic(path, path, ["MatMul", "Attention"], extra_options=extra)
            logging.disable(logging.NOTSET)
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda ids: session.run(None, {"ids": ids.astype(np.int32)})[0]
