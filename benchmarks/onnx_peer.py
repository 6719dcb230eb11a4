"""ONNX Runtime, on the fused operators that its Transformer optimiser aims for."""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime.quantization import quantize_dynamic

from pyseg.models.bert import Bert
from pyseg.models.model import Model
from pyseg_kernels import Array
from pyseg_kernels.threads import thread_count

from .onnx_graph import FUSED, export, inputs


def attentions(model: Model) -> tuple[str, ...]:
    """The first operator cannot rotate its queries and keys."""
    return FUSED if isinstance(model.system, Bert) else FUSED[1:]


def predictor(model: Model, precision: str, attention: str) -> Callable[[Array], Array]:
    """ids -> logits. int8 is ONNX Runtime's dynamic quantisation."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(export(model, attention), path)
        if precision == "int8":
            logging.disable(logging.WARNING)  # its advice to optimise the graph first
            extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
            quantize_dynamic(path, path, ["MatMul", "Attention"], extra_options=extra)
            logging.disable(logging.NOTSET)
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda ids: session.run(None, inputs(model, ids))[0]
