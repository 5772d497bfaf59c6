"""A study's gaze as masks to train with: `gaze masks`."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.data.layouts import SYNTHETIC_MARKER
from crohnlab.errors import UserError, counted, listed, suggestion
from crohnlab.files.formats import write_versioned
from crohnlab.files.images import find_images, write_image
from crohnlab.files.outputs import own_outputs
from crohnlab.files.sheets import write_csv
from crohnlab.gaze.labels import image_labels, observer_groups
from crohnlab.gaze.scoring import viewings
from crohnlab.gaze.study import Study
from crohnlab.reporting.document import Block, Notes
from crohnlab.stats.maps import scale_to_one


@dataclass(frozen=True)
class GazeMasks:
    """How many `masks` were written below `out`, and the images that nobody chosen looked at."""

    masks: int
    out: Path
    without_gaze: list[str]

    def blocks(self) -> list[Block]:
        """What the verb prints."""
        advice = f"Made {counted(self.masks, 'mask')}. Train with data.masks={self.out / 'masks'}."
        if not self.without_gaze:
            return [advice]
        return [advice, Notes([f"These have no gaze, and no mask: {listed(self.without_gaze)}."])]


def write_gaze_masks(
    study: Study, group: str | None, out: Path, overwrite: bool = False
) -> GazeMasks:
    """Write each image's summed heat maps as a grey picture, and a manifest if there are stimuli.

    Args:
        group: Whose gaze to use. By default it is everyone's.
    """
    paths, labels = _mask_paths(study, out), image_labels(study)
    manifest, marker = out / "manifest.csv", out / SYNTHETIC_MARKER
    chosen = study if group is None else _of_group(study, group)
    masks = {}
    with own_outputs("gaze masks", [*paths.values(), manifest, marker], overwrite):
        for image, _, viewing in viewings(chosen):
            heat = scale_to_one(viewing.heat_maps().sum(axis=0))
            write_image(paths[image], (255 * heat).round().astype(np.uint8))
            masks[image] = paths[image].relative_to(out).as_posix()
        without_gaze = [image for image in paths if image not in masks]
        for image in without_gaze:  # an earlier call may have written another group's
            paths[image].unlink(missing_ok=True)
        if study.stimuli:
            rows = [
                (Path(os.path.relpath(path, out)).as_posix(), labels[name], masks.get(name, ""))
                for name, path in study.stimuli.items()
            ]
            write_csv(manifest, pd.DataFrame(rows, columns=["image", "label", "mask"]))
        if study.synthetic:
            write_versioned(marker, {"settings": None})
    return GazeMasks(len(masks), out, without_gaze)


def _of_group(study: Study, group: str) -> Study:
    groups = observer_groups(study)
    if group not in set(groups):
        raise UserError(f"{study.folder} has no group '{group}'. {suggestion(group, set(groups))}")
    return replace(
        study, fixations=study.fixations[study.fixations["observer"].map(groups) == group]
    )


def _mask_paths(study: Study, out: Path) -> dict[str, Path]:
    folder = out / "masks"
    paths = {image: folder / Path(image).with_suffix(".png") for image in study.images.index}
    uses = Counter(paths.values())
    for image, path in paths.items():
        if not path.resolve().is_relative_to(folder.resolve()):
            raise UserError(
                f"{study.folder}: the image name '{image}' leaves its folder. Rename it."
            )
        if uses[path] > 1:
            raise UserError(f"{study.folder}: '{image}' shares its stem with another. Rename one.")
    if others := [path.name for path in find_images(folder) if path not in uses]:
        raise UserError(
            f"{folder} holds masks of other images, such as {listed(others, 3)}. "
            "Choose a new folder."
        )
    return paths
