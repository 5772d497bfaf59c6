"""A few frames out of a user's own DataLoader, taken without running the loader itself."""

import copy
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from crohnlab.errors import UserError
from crohnlab.saliency.any_network import check_inputs

REMEDY = "Give the images themselves: SaliencyCallback(folder, frames=TENSOR), as (N, 3, H, W)."


@dataclass(frozen=True)
class LoadedFrames:
    """Frames that came as normalised floats (N, 3, H, W), and not as files."""

    inputs: Tensor
    positions: Sequence[object]  # in the data set or the tensor that they came from
    targets: list[int] | None = None  # each one's class, by index

    def table(self, classes: Sequence[str]) -> pd.DataFrame:
        """A row for each frame, with the columns that frames from files have."""
        names = dict(enumerate(classes))
        contents = (image.detach().cpu().float().numpy().tobytes() for image in self.inputs)
        return pd.DataFrame(
            {
                "image": [f"item {position}" for position in self.positions],
                "path": "",
                "checksum": [hashlib.sha256(content).hexdigest()[:20] for content in contents],
                "label": [names.get(index, "") for index in self.targets] if self.targets else "",
            }
        )


def frames_from_loader(loader: Any, count: int) -> LoadedFrames:
    """`count` items, evenly spread over those that the loader serves.

    Going through the loader would move its generator and start its workers, so the items come
    straight from its data set.
    """
    if (
        not isinstance(loader, DataLoader)
        or isinstance(loader.dataset, IterableDataset)
        or loader.batch_sampler is None
    ):
        raise UserError(
            "SaliencyCallback can take frames only from one DataLoader that batches a data set "
            f"with indices. {REMEDY}"
        )
    dataset = loader.dataset
    sampler = copy.deepcopy(loader.batch_sampler, {id(dataset): dataset})
    served = sorted({int(index) for batch in sampler for index in batch})
    picks = np.linspace(0, len(served) - 1, min(count, len(served))).round().astype(int)
    positions = [served[pick] for pick in picks]
    images, targets = _split_batch(loader.collate_fn([dataset[index] for index in positions]))
    return LoadedFrames(check_inputs(images), positions, _class_indices(targets))


def _split_batch(batch: Any) -> tuple[Tensor, Any]:
    if isinstance(batch, Mapping):
        parts = [batch.get("image"), batch.get("label")]
    else:
        parts = [*batch, None] if isinstance(batch, list | tuple) else [batch, None]
    if not isinstance(parts[0], Tensor):
        raise UserError(
            "SaliencyCallback reads batches of (images, targets), or dictionaries with an 'image' "
            f"and a 'label', and this loader gives neither. {REMEDY}"
        )
    return parts[0], parts[1]


def _class_indices(targets: Any) -> list[int] | None:
    """From indices (N,) or from probabilities (N, classes). Anything else counts as no label."""
    if not isinstance(targets, Tensor) or targets.ndim not in (1, 2):
        return None
    if targets.ndim == 2 and targets.shape[1] > 1:
        return targets.argmax(dim=1).tolist()
    return targets.flatten().round().long().tolist()
