"""Run an ONNX network."""

import os
from collections.abc import Sequence

import numpy as np
import onnxruntime

from kneegrade.errors import ModelError
from kneegrade.types import Pixels

_PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")
_ERRORS_ONLY = 3


def usable_cores() -> int:
    """The number of cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Network:
    """A network with one grey picture as its input. Threads may share it."""

    def __init__(self, content: bytes, *, threads: int | None = None) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or min(usable_cores(), 4)
        options.log_severity_level = _ERRORS_ONLY
        # Idle threads would otherwise spin, and take the cores from decoding and other networks.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers = [name for name in _PROVIDERS if name in onnxruntime.get_available_providers()]
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=providers)
        except Exception as error:  # Its errors share no narrower base.
            raise ModelError(f"ONNX Runtime cannot load the network: {error}") from error
        self._input = self._session.get_inputs()[0].name

    def __call__(self, pictures: Sequence[Pixels]) -> Pixels:
        """Return the first output for each picture.

        They go one at a time: on a CPU that is as fast as a batch, and no result can depend on
        its neighbours.
        """
        run = self._session.run
        return np.stack([run(None, {self._input: one[None, None]})[0][0] for one in pictures])
