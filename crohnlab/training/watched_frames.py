"""The frames whose maps a fold keeps over the epochs."""

from pathlib import Path

import pandas as pd

from crohnlab.data.classes import Classes
from crohnlab.errors import UserError
from crohnlab.files.images import checksum, collect_images, load_image
from crohnlab.files.parallel import in_parallel
from crohnlab.gaze.labels import image_labels
from crohnlab.gaze.study import is_study, read_study
from crohnlab.runs.outcomes import in_classes

MAX_WATCHED = 10_000


def given_images(source: Path, classes: Classes) -> pd.DataFrame:
    """The images in a folder, or a gaze study's stimuli, as `SaliencyCallback` takes them."""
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
    for _ in in_parallel(load_image, paths):  # so that a bad one is found before training
        pass
    return pd.DataFrame(
        {
            "image": list(images),
            "path": [str(path.absolute()) for path in paths],
            "checksum": list(in_parallel(checksum, paths)),
            "label": [in_classes(labels.get(name, ""), classes) for name in images],
        }
    )
