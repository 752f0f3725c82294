"""Teachers from huggingface.co."""

import logging
from types import ModuleType
from typing import Any

from torch import nn

from pedcue.errors import PedcueError


def load_transformers() -> ModuleType:
    # Importing transformers takes seconds, and makes torchao complain of having no GPU.
    for noisy in ("torchao", "torch.utils._pytree"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    return transformers


def from_hub(architecture: str, name: str, **options: Any) -> nn.Module:
    """`architecture` names a class of transformers, and `options` go to its `from_pretrained`."""
    try:
        return getattr(load_transformers(), architecture).from_pretrained(name, **options).eval()
    except OSError as error:
        raise PedcueError(f"{name}: cannot be loaded from huggingface.co: {error}") from None
