"""Teachers from Hugging Face."""

import logging
from types import ModuleType
from typing import Any, cast

from torch import nn

from pedcue.errors import PedcueError


def transformers() -> ModuleType:
    """Importing it takes seconds, and makes torchao complain of having no GPU."""
    for noisy in ("torchao", "torch.utils._pytree"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    import transformers as library

    library.logging.disable_progress_bar()
    library.logging.set_verbosity_error()
    return library


def from_hub(architecture: Any, name: str, **options: Any) -> nn.Module:
    """`options` are those of `from_pretrained`."""
    try:
        model, report = architecture.from_pretrained(name, output_loading_info=True, **options)
    except OSError as error:
        raise PedcueError(f"{name}: cannot be loaded from huggingface.co: {error}") from None
    if missing := report["missing_keys"]:  # they would be left random
        raise PedcueError(f"{name}: this version of transformers finds no {min(missing)} in it")
    return cast(nn.Module, model.eval())
