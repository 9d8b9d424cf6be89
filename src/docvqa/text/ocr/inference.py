"""Running an ONNX model on one thread, or on a GPU. Nothing is downloaded or reported."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from docvqa.core.errors import SetupError
from docvqa.text.engines import OcrRuntime

OPENVINO_SETTINGS: dict[str, object] = {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
# Enough for the last few shapes. With none kept, each new shape takes over twice as long.
_KERNELS_KEPT = 300
_CUDA = "CUDAExecutionProvider"


class Network(NamedTuple):
    """A loaded model, whose output lasts until the next call. A recogniser's outputs are `characters`."""

    run: Callable[[Any], Any]
    characters: str


def load_network(runtime: OcrRuntime, path: str, few_shapes: bool) -> Network:
    """Loads a model. With `few_shapes`, OpenVINO keeps all the kernels that it compiles for each shape."""
    if runtime != "openvino":
        session = _session(runtime, path)
        name, facts = session.get_inputs()[0].name, session.get_modelmeta().custom_metadata_map
        return Network(lambda pixels: session.run(None, {name: pixels})[0], facts.get("character", ""))
    core = _quiet_openvino().Core()
    model = core.read_model(path)
    cache = {} if few_shapes else {"CPU_RUNTIME_CACHE_CAPACITY": _KERNELS_KEPT}
    compiled = core.compile_model(model, "CPU", OPENVINO_SETTINGS | cache)
    request, key = compiled.create_infer_request(), ["framework", "character"]
    characters = model.get_rt_info(key).value if model.has_rt_info(key) else ""
    return Network(lambda pixels: request.infer([pixels], share_outputs=True)[0], characters)


def _session(runtime: OcrRuntime, path: str) -> Any:
    onnxruntime = quiet_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    provider = _CUDA if runtime == "cuda" else "CPUExecutionProvider"
    if provider in onnxruntime.get_available_providers():
        session = onnxruntime.InferenceSession(path, options, [provider])
        session.disable_fallback()
        # onnxruntime-gpu offers CUDA on any machine, and takes the CPU if the driver or the GPU fails.
        if provider in session.get_providers():
            return session
    raise SetupError(
        "ocr.runtime=cuda needs a GPU and onnxruntime-gpu, installed in place of onnxruntime, with the "
        "versions of CUDA and cuDNN that it names. Without them, use ocr.runtime=openvino."
    )


def check_cuda() -> None:
    """Raises `SetupError` unless a model loads on the GPU."""
    _session("cuda", str(Path(quiet_onnxruntime().__file__).with_name("datasets") / "sigmoid.onnx"))


def quiet_onnxruntime() -> Any:
    """Imports onnxruntime with its telemetry switched off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def _quiet_openvino() -> Any:
    """Imports OpenVINO without its model converter, which reports each import."""
    modules: dict[str, Any] = sys.modules
    for name in ("openvino.tools.ovc", "openvino_telemetry"):
        modules.setdefault(name, None)
    import openvino

    return openvino
