"""The study's name for each image that a tracker's file names."""

from collections import defaultdict
from pathlib import PurePosixPath

from crohnlab.errors import UserError, listed
from crohnlab.files.images import IMAGE_SUFFIXES
from crohnlab.gaze.names import NameMatcher, name_as_path


def as_stimuli(names: set[str], stimuli: NameMatcher, file: str) -> dict[str, str]:
    """The stimulus that each name stands for, if any. A doubtful match is refused."""
    images: dict[str, str] = {}
    names_by_image = defaultdict(list)
    for name in sorted(names):
        if len(candidates := stimuli.candidates(name)) > 1:
            raise UserError(
                f"{file}: the image '{name}' could be any of the stimuli {listed(candidates)}. "
                "Keep only one of them in --stimuli."
            )
        if candidates:
            images[name] = candidates[0]
            names_by_image[candidates[0]].append(name)
    for image, alike in names_by_image.items():
        folders = {name_as_path(name.casefold()).parent.name for name in alike}
        if len(folders - {""}) > 1:
            raise UserError(
                f"{file}: {listed(alike)} would all be the stimulus {image}. Keep the images in "
                "subfolders of --stimuli that have these names."
            )
    return images


def without_folders(names: set[str]) -> dict[str, str]:
    """With no stimuli, image files go by their own names, unless only their folders differ."""
    paths = {name: name_as_path(name) for name in names}
    folders = defaultdict(set)
    for path in paths.values():
        folders[path.name].add(path.parent)

    def shortened(path: PurePosixPath) -> str:
        is_plain_file = path.suffix.lower() in IMAGE_SUFFIXES and len(folders[path.name]) == 1
        return path.name if is_plain_file else path.as_posix()

    return {name: shortened(path) for name, path in paths.items()}
