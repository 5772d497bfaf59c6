"""Which kind of source a path is."""

from pathlib import Path

from crohnlab.errors import UserError
from crohnlab.exam.frame_folder import FrameFolder
from crohnlab.exam.source import Source
from crohnlab.exam.video import Video
from crohnlab.files.images import IMAGE_SUFFIXES

CLOSED_FORMATS = (".gvf", ".gvi")


def open_source(path: Path, one_exam: bool = False) -> Source:
    """A video, a folder of images, or one image file of many pages.

    Images in several subfolders, or in several series of names, are refused without `one_exam`.
    """
    if path.suffix.lower() in CLOSED_FORMATS:
        raise UserError(
            f"{path} is in PillCam's own format, which has no public description. Open the exam "
            "in the PillCam reader, export the video as MPEG or its frames as JPEG, and give that."
        )
    if not path.exists():
        raise UserError(f"{path} is missing. Give a video, or a folder of frames.")
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return FrameFolder(path, one_exam)
    return Video(path)
