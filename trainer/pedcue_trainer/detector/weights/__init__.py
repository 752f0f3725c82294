"""Weights of the street network: the default ones beside this file, and those that a run leaves."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from pedcue.errors import PedcueError
from pedcue.settings.device import NetworkSize
from pedcue.storage.files import write_whole
from pedcue_trainer.detector.model.network import StreetNet

FILE_NAME = "weights.safetensors"


def default_weights(size: NetworkSize) -> Path:
    return Path(__file__).with_name(f"{size}.safetensors")


def save_weights(network: StreetNet, path: Path) -> None:
    state = {
        name: (each.half() if each.is_floating_point() else each).contiguous()
        for name, each in network.state_dict().items()
    }
    write_whole(path, save(state))


def load_weights(network: StreetNet, path: Path) -> None:
    """A narrower network takes the first channels of each layer.

    The file may lack the visibility head, which is trained last.
    """
    try:
        stored = load_file(path)
        state = {
            name: own
            if name.startswith("visibility.") and name not in stored
            else stored[name][tuple(map(slice, own.shape))]
            for name, own in network.state_dict().items()
        }
        network.load_state_dict(state)
    except (OSError, SafetensorError, KeyError, IndexError, RuntimeError):
        raise PedcueError(
            f"{path}: missing, or not the weights of a street network at least this wide"
        ) from None
