"""OpenVINO, compiled for each shape and for the lowest latency. NNCF quantises it."""

import io
import logging
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import lru_cache
from typing import Any

import numpy as np

from pyseg.models.model import Model
from pyseg_kernels import Array
from pyseg_kernels.threads import thread_count

from .onnx_graph import STANDARD, export, inputs

# This makes its import fail, after which OpenVINO and NNCF send no statistics anywhere.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import nncf  # noqa: E402
import openvino  # noqa: E402

CALIBRATION_SHAPE = (4, 64)


def predictors(model: Model, precision: str) -> dict[str, Callable[[Array], Array]]:
    """ids -> logits, by the precision of what is not quantised. An fp32 model stays in f32."""
    core = openvino.Core()
    network = core.read_model(export(model, STANDARD).SerializeToString())
    floats = ["f32"]
    if precision == "int8":
        network = _quantized(network, model)
        if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            floats.append("bf16")

    def predictor(float_type: str) -> Callable[[Array], Array]:
        @lru_cache(1)
        def request(shape: tuple[int, ...]) -> Any:
            fixed = network.clone()
            feeds = inputs(model, np.zeros(shape, np.int64))
            fixed.reshape({name: list(value.shape) for name, value in feeds.items()})
            settings = {
                "PERFORMANCE_HINT": "LATENCY",
                "INFERENCE_NUM_THREADS": thread_count(),
                "INFERENCE_PRECISION_HINT": float_type,
            }
            return core.compile_model(fixed, "CPU", settings).create_infer_request()

        return lambda ids: request(ids.shape).infer(inputs(model, ids), share_inputs=True)[0]

    return {float_type: predictor(float_type) for float_type in floats}


def _quantized(network: Any, model: Model) -> Any:
    nncf.set_log_level(logging.ERROR)
    rng = np.random.default_rng(0)
    batches = rng.integers(len(model.vocabulary.forms), size=(2, *CALIBRATION_SHAPE))
    samples = nncf.Dataset([inputs(model, ids) for ids in batches])
    with redirect_stdout(io.StringIO()):  # its progress bars
        return nncf.quantize(
            network,
            samples,
            subset_size=len(batches),
            model_type=nncf.ModelType.TRANSFORMER,
            # It takes the wrong axis for a depthwise convolution's channels. Ours has floats too.
            ignored_scope=nncf.Scope(types=["GroupConvolution"], validate=False),
        )
