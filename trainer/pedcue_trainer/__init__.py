"""The desktop trainer. It imports pedcue, never the reverse. See docs/guides/research.md."""

import os
from typing import TYPE_CHECKING

from pedcue.system.lazy import on_first_use

# PyTorch's threads would spin while they wait, which halves its speed beside any other work.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

if TYPE_CHECKING:
    from pedcue_trainer.export.signing import sign_models
    from pedcue_trainer.models.boxforest import BoxForest
    from pedcue_trainer.models.cnn import CNN
    from pedcue_trainer.models.crpforest import CRPForest, CRPNet
    from pedcue_trainer.models.pictures import read_crops
    from pedcue_trainer.models.wsrf import WSRF
else:
    # Signing needs no PyTorch.
    __getattr__ = on_first_use(
        __name__,
        {
            "models.boxforest": ("BoxForest",),
            "models.cnn": ("CNN",),
            "models.crpforest": ("CRPForest", "CRPNet"),
            "models.pictures": ("read_crops",),
            "models.wsrf": ("WSRF",),
            "export.signing": ("sign_models",),
        },
    )

__all__ = ["CNN", "WSRF", "BoxForest", "CRPForest", "CRPNet", "read_crops", "sign_models"]
