"""The pictures that readers rank: each frame, plain and under each method's map."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from crohnlab.errors import UserError, listed
from crohnlab.files.images import checksum, collect_images, encode_image, load_image
from crohnlab.reporting.overlays import overlay
from crohnlab.review.ranking.store import PLAIN
from crohnlab.saliency.map_folder import MEAN, MapFolder

SIDE, MAX_METHODS = 384, 9


def pictures_to_rank(maps: Path, images: Sequence[Path]) -> Iterator[tuple[str, dict[str, bytes]]]:
    """Each explained image's name, and its JPEGs by method.

    Every map is blurred and scaled alike, so that its grain says less about its method.
    """
    folder = MapFolder(maps)
    if not folder.exists():
        raise UserError(f"{maps} has no maps. Give the folder that `explain` wrote.")
    methods, explained = folder.record.methods, folder.fold_images()[0]
    if not 2 <= len(methods) <= MAX_METHODS:
        raise UserError(
            f"{maps} has maps of {listed(methods)}. Run `explain` with 2 to {MAX_METHODS} methods."
        )
    files = {checksum(path): path for path in collect_images(images).values()}
    named = list(zip(explained.images, explained.stems, explained.checksums, strict=True))
    if missing := [image for image, _, digest in named if digest not in files]:
        raise UserError(
            f"{listed(images)} lacks {listed(missing)}, or it has changed. Give --images what "
            "`explain` was given."
        )
    for image, stem, digest in named:
        views = {PLAIN: (frame := load_image(files[digest], SIDE))}
        for method in methods:
            saliency = np.load(folder.array(method, MEAN, stem))
            views[method] = overlay(frame, saliency, blur=not folder.record.human_like)
        yield image, {method: encode_image(view, "JPEG") for method, view in views.items()}
