"""An exam that is a folder of images."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from crohnlab.errors import UserError, counted, listed
from crohnlab.exam.name_series import series_in
from crohnlab.exam.source import SAMPLES, Frame, Shape, Source
from crohnlab.files.digests import digest, file_digest
from crohnlab.files.images import (
    UNREAD_SUFFIXES,
    ImageListing,
    image_pages,
    image_size,
    list_images,
    load_image,
)
from crohnlab.files.parallel import in_parallel

log = logging.getLogger(__name__)

# Any other file that is not read might be a frame.
DOCUMENTS = (
    *(".txt", ".md", ".log", ".csv", ".tsv", ".xls", ".xlsx", ".json", ".xml", ".yaml", ".yml"),
    *(".pdf", ".doc", ".docx", ".rtf", ".html", ".ini"),
)


@dataclass(frozen=True)
class _Page:
    name: str
    path: Path
    page: int
    shape: Shape | None  # None if the file's header cannot be read

    def load(self) -> np.ndarray | None:
        try:
            return load_image(self.path, page=self.page)
        except UserError:
            return None


class FrameFolder(Source):
    """Images in the natural order of their names. Each page of a TIFF is a frame."""

    def __init__(self, path: Path, one_exam: bool = False) -> None:
        super().__init__(path)
        listing = list_images(path) if path.is_dir() else ImageListing([path], [], [])
        self._check_length(len(listing.images))
        self._require_images(listing)
        if not one_exam:
            self._refuse_several_patients(listing.images)
        root = path if path.is_dir() else path.parent
        self._files = {image.relative_to(root).as_posix(): image for image in listing.images}
        self._account_for_the_rest(listing)

    @cached_property
    def checksums(self) -> list[str]:
        return list(in_parallel(_digest_if_readable, self._files.values()))

    @cached_property
    def fingerprint(self) -> str:
        return digest([*self._files, *self.checksums])

    @property
    def expected(self) -> int:
        return len(self._pages)

    def samples(self, shape: Shape) -> list[np.ndarray]:
        pages = self._by_shape[shape]
        loaded = (page.load() for page in pages[:: max(1, len(pages) // SAMPLES)])
        return [pixels for pixels in loaded if pixels is not None and pixels.shape[:2] == shape]

    def frames(self, start: int, kept: set[int]) -> Iterator[Frame]:
        lost = [number for number in range(start) if number not in kept]
        for number, pixels in enumerate(in_parallel(_Page.load, self._pages[start:]), start):
            if pixels is None:
                lost.append(number)
            else:
                self._check_shape(pixels.shape[:2])  # a later page may be larger than the first
                yield Frame(number, pixels, name=self._pages[number].name)
        if lost:
            places = [(number, number) for number in lost]
            self.report(f"These frames' files cannot be read: {listed(lost)}.", *places)

    @cached_property
    def _pages(self) -> list[_Page]:
        pages = [page for name, path in self._files.items() for page in _pages_of(name, path)]
        self._check_length(len(pages))
        for shape in {page.shape for page in pages if page.shape}:
            self._check_shape(shape)
        return pages

    @cached_property
    def _by_shape(self) -> dict[Shape | None, list[_Page]]:
        by_shape = defaultdict(list)
        for page in self._pages:
            by_shape[page.shape].append(page)
        return by_shape

    @property
    def _each_alone(self) -> str:
        return f'give "{self.path / "*"}" to screen each as an exam of its own'

    def _require_images(self, listing: ImageListing) -> None:
        if not listing.images:
            listing.require_readable()
            held = f" It holds {_kinds(listing.other_files)}." if listing.other_files else ""
            raise UserError(
                f"{self.path} has no image that can be read as a frame.{held} Give a video, or a "
                f"folder of JPEG, PNG, TIFF, BMP or WebP images. If it holds videos, "
                f"{self._each_alone}."
            )

    def _refuse_several_patients(self, images: Sequence[Path]) -> None:
        folders = list(dict.fromkeys(image.parent for image in images))
        if len(folders) > 1:
            names = listed((folder.relative_to(self.path) for folder in folders), 3)
            raise UserError(
                f"{self.path} has images in {len(folders):,} folders ({names}), which may be "
                f"different patients. If so, {self._each_alone}. If they are parts of one exam, "
                "add --one-exam."
            )
        if examples := series_in([image.name for image in images]):
            raise UserError(
                f"The names in {self.path} form several series ({listed(examples, 3)}), which may "
                "be different patients. If so, move each series into a subfolder, and "
                f"{self._each_alone}. If they are one exam, in the order of their names, add "
                "--one-exam."
            )

    def _account_for_the_rest(self, listing: ImageListing) -> None:
        documents = [path for path in listing.other_files if path.suffix.lower() in DOCUMENTS]
        skipped = [path for path in listing.other_files if path.suffix.lower() not in DOCUMENTS]
        if documents:
            log.info("Left out, since they are not images: %s.", listed(documents, 3))
        if not (skipped or listing.unreadable):
            return
        log.warning("Not read: %s.", listed([*listing.unreadable, *skipped], 3))
        after_the_last = (self.expected, self.expected + len(skipped))
        if listing.unreadable:
            folders = counted(len(listing.unreadable), "subfolder")
            self.report(f"{folders} cannot be listed, and may hold frames.", after_the_last)
        if skipped:
            self.report(
                f"{counted(len(skipped), 'file')} may hold frames, in a format that is not read: "
                f"{_kinds(skipped)}. Convert such files to PNG or JPEG, or move them away.",
                after_the_last,
            )


def _pages_of(name: str, path: Path) -> list[_Page]:
    try:
        pages, shape = image_pages(path), image_size(path)[::-1]
    except UserError:  # `frames` reports it
        return [_Page(name, path, 0, None)]
    return [
        _Page(f"{name}#{page + 1}" if len(pages) > 1 else name, path, page, shape) for page in pages
    ]


def _digest_if_readable(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError:  # `frames` reports it
        return ""


def _kinds(files: Sequence[Path]) -> str:
    """Their suffixes. What follows the dot in `Dupont.Jean` is none, and could be a name."""
    suffixes = (path.suffix.lower() for path in files)
    kinds = {
        suffix if 1 < len(suffix) <= 4 or suffix in UNREAD_SUFFIXES else "other"
        for suffix in suffixes
    }
    return f"{listed(sorted(kinds))} files"
