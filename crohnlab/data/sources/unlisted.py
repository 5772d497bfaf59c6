"""The images on disk that a data set's table does not name."""

import os
from collections import Counter
from itertools import chain
from pathlib import Path

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.layouts import Layout
from crohnlab.errors import counted, listed
from crohnlab.files.images import list_images


def find_unlisted(layout: Layout, data: DataConfig) -> tuple[Counter[str], list[str]]:
    """Count those that lie among the frames, and name them and any others below `data.root`."""
    cells, root = layout.sheet.cells, layout.folder
    frames = {Path(os.path.normpath(file)) for file in chain(*layout.files.candidates(cells))}
    masks = layout.files.candidates(cells, "mask") if "mask" in cells else []
    named = frames | {Path(os.path.normpath(file)) for file in chain(*masks)}
    root = Path(os.path.normpath(root))
    if not (inside := {frame.parent for frame in frames if frame.is_relative_to(root)}):
        return Counter(), []
    home = Path(os.path.commonpath(inside))
    # Without `data.root`, the table's folder may be a whole home folder.
    listing = layout.files.listing if data.root else list_images(home)
    on_disk = (Path(os.path.normpath(path)) for path in (*listing.images, *listing.skipped_images))
    unlisted = [
        path
        for path in on_disk
        if path not in named and not (data.masks and path.is_relative_to(data.masks))
    ]
    among_frames = [path.relative_to(root) for path in unlisted if path.is_relative_to(home)]
    elsewhere = [path.relative_to(root) for path in unlisted if not path.is_relative_to(home)]
    table = "the release's table" if layout.kind == "release" else "the manifest"
    notes = []
    if among_frames:
        notes.append(f"The images that are not in {table} are {listed(among_frames, 3)}.")
    if elsewhere:
        places = sorted({path.parts[0] for path in elsewhere})
        files = counted(len(elsewhere), "more file is", "more files are")
        notes.append(f"{files} not in {table}. Look in: {listed(places, 3)}.")
    if listing.unreadable:
        notes.append(f"{listed(listing.unreadable, 3)} could not be listed.")
    return Counter({f"not in {table}": len(among_frames)}), notes
