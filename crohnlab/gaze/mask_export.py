"""A study's gaze as masks to train with."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.data.layouts import SYNTHETIC_MARKER
from crohnlab.errors import UserError, suggestion
from crohnlab.files.atomic import write_json
from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.files.images import write_image
from crohnlab.files.sheets import write_csv
from crohnlab.gaze.labels import image_labels, observer_groups
from crohnlab.gaze.scoring import viewings
from crohnlab.gaze.study import Study
from crohnlab.stats.maps import scale_to_one


def write_gaze_masks(study: Study, group: str | None, out: Path) -> int:
    """The sum of the group's heat maps for each image, and a manifest. Gives how many masks."""
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out} is not empty. Choose a new folder for the masks.")
    groups, labels = observer_groups(study), image_labels(study)
    if group is not None:
        if group not in set(groups):
            raise UserError(
                f"{study.folder} has no group '{group}'. {suggestion(group, set(groups))}"
            )
        chosen = study.fixations["observer"].map(groups) == group
        study = replace(study, fixations=study.fixations[chosen])
    masks = {}
    for image, _, viewing in viewings(study):
        masks[image] = f"masks/{Path(image).with_suffix('.png').as_posix()}"
        if not (out / masks[image]).resolve().is_relative_to(out.resolve()):
            raise UserError(
                f"{study.folder}: the image name '{image}' leaves its folder. Rename it."
            )
        heat = scale_to_one(viewing.heat_maps().sum(axis=0))
        write_image(out / masks[image], (255 * heat).round().astype(np.uint8))
    if study.stimuli:
        rows = [
            (os.path.relpath(path, out), labels[name], masks.get(name, ""))
            for name, path in study.stimuli.items()
        ]
        write_csv(out / "manifest.csv", pd.DataFrame(rows, columns=["image", "label", "mask"]))
    if study.synthetic:
        write_json(out / SYNTHETIC_MARKER, {"format": FORMAT_VERSION, "settings": None})
    return len(masks)
