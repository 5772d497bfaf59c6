"""The frames whose maps a fold keeps over the epochs."""

from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.data.classes import Classes
from crohnlab.data.outcomes import in_classes
from crohnlab.errors import UserError
from crohnlab.files.images import checksum, collect_images, load_image, map_images
from crohnlab.gaze.labels import image_labels
from crohnlab.gaze.study import is_study, read_study

MAX_WATCHED = 10_000


def balanced_sample(frames: pd.DataFrame, count: int, classes: Classes) -> pd.DataFrame:
    """A fixed sample with as many normal frames as lesions, as far as they last."""
    shuffled = frames.iloc[np.random.default_rng(0).permutation(len(frames))]
    kinds = shuffled["label"] == classes.negative if classes.negative else shuffled["label"]
    turn = shuffled.groupby(kinds.to_numpy()).cumcount().to_numpy()
    return shuffled.iloc[np.argsort(turn, kind="stable")[:count]].sort_index()


def given_images(source: Path, classes: Classes) -> pd.DataFrame:
    labels: dict[str, str] = {}
    if is_study(source):
        study = read_study(source)
        images, labels = study.stimuli, image_labels(study).to_dict()
    else:
        images = collect_images([source])
    if len(images) > MAX_WATCHED:
        raise UserError(
            f"{source} has over {MAX_WATCHED:,} images to map at each epoch. Use fewer."
        )
    paths = list(images.values())
    for _ in map_images(load_image, paths):  # so that a bad one is found before training
        pass
    return pd.DataFrame(
        {
            "image": list(images),
            "path": [str(path.absolute()) for path in paths],
            "checksum": list(map_images(checksum, paths)),
            "label": [in_classes(labels.get(name, ""), classes) for name in images],
        }
    )
