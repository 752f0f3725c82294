"""A TFLite file, loaded into LiteRT."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from pedcue.errors import PedcueError
from pedcue.perception.detector.resizing import resized
from pedcue.records import Floats

PAD_LEVEL = 114
MAX_FILE_BYTES = 256 << 20
_MAX_INPUT_VALUES = 3 * 2048 * 2048


@dataclass(frozen=True, slots=True)
class Port:
    """An input or output tensor."""

    index: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    scale: float
    """0 unless the tensor is quantised."""
    zero_point: int

    def real(self, stored: NDArray[Any]) -> Floats:
        values = stored.astype(np.float32, copy=False)
        return (values - self.zero_point) * self.scale if self.scale else values

    @property
    def scaling(self) -> tuple[float, float]:
        """The factor and the offset that turn a stored value into a real one."""
        return (self.scale, -self.zero_point * self.scale) if self.scale else (1.0, 0.0)


class Model:
    def __init__(self, path: Path, threads: int) -> None:
        try:
            with path.open("rb") as file:
                content = file.read(min(path.stat().st_size, MAX_FILE_BYTES) + 1)
        except OSError as error:
            raise PedcueError(f"{path}: {error.strerror}") from None
        if content[4:8] != b"TFL3":
            raise PedcueError(f"{path}: not a TFLite model")
        if len(content) > MAX_FILE_BYTES:
            raise PedcueError(f"{path}: a detector may take {MAX_FILE_BYTES >> 20} MB at most")
        self.path, self.size_bytes = path, len(content)
        self._content, self._threads = content, threads
        try:
            self._interpreter = Interpreter(model_content=content, num_threads=threads)
            self.input = _image_port(path, self._interpreter.get_input_details())
            self._interpreter.allocate_tensors()
            self.outputs = [_port(each) for each in self._interpreter.get_output_details()]
        except (ValueError, RuntimeError) as error:
            raise _refusal(path, error) from None

    def signature_names(self) -> set[str]:
        return set(self._interpreter.get_signature_list())

    def signature(self, name: str) -> "Signature":
        """While this object exists, the model can be run only through its signatures."""
        return Signature(self.path, self._interpreter.get_signature_runner(name))

    def resized(self, name: str, shapes: list[tuple[int, int]]) -> list["Signature"]:
        """Copies of a signature, for inputs of each of these heights and widths."""
        named = {f"{name}{shape}": shape for shape in shapes}
        try:
            content = resized(self._content, name, named)
            interpreter = Interpreter(model_content=content, num_threads=self._threads)
            runners = [interpreter.get_signature_runner(each) for each in named]
        except (ValueError, RuntimeError) as error:
            raise _refusal(self.path, error) from None
        signatures = [Signature(self.path, each) for each in runners]
        for each in signatures:
            each.run(np.zeros(each.input.shape[1:], np.int8))  # the first run is slow
        return signatures

    def input_view(self) -> NDArray[Any]:
        """The interpreter's own buffer. No view of it may be alive during `run`."""
        return self._interpreter.tensor(self.input.index)()[0]

    def run(self) -> None:
        try:
            self._interpreter.invoke()
        except RuntimeError as error:
            raise _refusal(self.path, error) from None

    def output_view(self, port: Port) -> NDArray[Any]:
        """As stored, without the batch axis. No view of it may be alive during `run`."""
        return self._interpreter.tensor(port.index)()[0]


class Signature:
    """One of a file's named graphs, from an image to named outputs."""

    def __init__(self, path: Path, runner: Any) -> None:
        self._path, self._runner = path, runner
        inputs = runner.get_input_details()
        self.input = _image_port(path, list(inputs.values()))
        (self._input_name,) = inputs
        self.outputs = {name: _port(each) for name, each in runner.get_output_details().items()}

    def run(self, image: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """As stored. Neither `image` nor the outputs have a batch axis."""
        batch = image[None].astype(self.input.dtype, copy=False)
        try:
            outputs = self._runner(**{self._input_name: batch})
        except (ValueError, RuntimeError) as error:
            raise _refusal(self._path, error) from None
        return {name: each[0] for name, each in outputs.items()}


def _refusal(path: Path, error: Exception) -> PedcueError:
    cause = " ".join(str(error).split())
    if "edgetpu-custom-op" in cause:
        return PedcueError(f"{path}: compiled for the Edge TPU; give the plain model")
    return PedcueError(f"{path}: damaged, or not runnable by this LiteRT: {cause}")


def _image_port(path: Path, inputs: list[dict[str, Any]]) -> Port:
    if len(inputs) != 1 or np.prod(inputs[0]["shape"], dtype=float) > _MAX_INPUT_VALUES:
        raise PedcueError(f"{path}: a detector takes one image, of 2048x2048 at most")
    return _port(inputs[0])


def _port(details: dict[str, Any]) -> Port:
    shape = tuple(details["shape"].tolist())
    return Port(details["index"], shape, np.dtype(details["dtype"]), *details["quantization"])
