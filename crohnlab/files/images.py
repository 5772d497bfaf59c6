"""Finding and decoding images: the one preprocessing path of training and prediction."""

import io
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from natsort import natsorted
from PIL import ExifTags, Image, ImageFile, ImageOps, TiffImagePlugin

from crohnlab.errors import UserError, listed
from crohnlab.files.atomic import write_bytes
from crohnlab.files.digests import file_digest

log = logging.getLogger(__name__)

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".jfif", ".jpe")
UNREAD_SUFFIXES = (
    *(".gif", ".heic", ".heif", ".avif", ".jxl", ".jp2", ".ppm", ".pgm", ".tga", ".dib", ".dcm"),
    *(".avi", ".mp4", ".mpg", ".mpeg", ".mov", ".mkv", ".wmv"),
)
SYSTEM_FILES = ("thumbs.db", "desktop.ini")
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
MAX_PIXELS = 80_000_000


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


@dataclass(frozen=True)
class ImageListing:
    """Everything below a folder except hidden files, with numbers in names in numerical order."""

    images: list[Path]
    other_files: list[Path]
    unreadable: list[Path]  # folders that could not be listed, which may hold more images

    @property
    def skipped_images(self) -> list[Path]:
        """The other files that are pictures or videos, in a format that is not read as a frame."""
        return [path for path in self.other_files if path.suffix.lower() in UNREAD_SUFFIXES]

    def require_readable(self) -> None:
        """Refuse a listing from which a folder is missing."""
        if self.unreadable:
            raise UserError(
                f"Cannot list {listed(self.unreadable, 3)}, so any frames there would be missed. "
                "Give yourself permission to read it, restore it if it is a link, or move it away."
            )


def list_images(folder: Path) -> ImageListing:
    """The images below `folder`, and whatever else is there, so that a caller can report it."""
    images: list[Path] = []
    others: list[Path] = []
    errors: list[OSError] = []
    broken_links = []
    for parent, folders, files in os.walk(folder, onerror=errors.append, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden_or_a_loop(Path(parent, name))]
        for path in (Path(parent, name) for name in files if not is_hidden(name)):
            if path.name.lower().endswith(IMAGE_SUFFIXES):
                images.append(path)
            elif path.is_symlink() and not os.path.exists(path):  # noqa: PTH110  (never raises)
                broken_links.append(path)
            elif path.name.lower() not in SYSTEM_FILES:
                others.append(path)
    unreadable = [Path(error.filename) for error in errors] if folder.is_dir() else []
    return ImageListing(
        natsorted(images, key=str), natsorted(others, key=str), sorted(unreadable + broken_links)
    )


def _is_hidden_or_a_loop(folder: Path) -> bool:
    if is_hidden(folder.name):
        return True
    return folder.is_symlink() and any(folder.samefile(above) for above in folder.parents)


def find_images(folder: Path) -> list[Path]:
    """Every image below `folder`, in natural order. A folder that cannot be listed is refused."""
    listing = list_images(folder)
    listing.require_readable()
    return listing.images


def collect_images(sources: Sequence[Path]) -> dict[str, Path]:
    """Files, and the images in folders, by name: the path below the folder, if that is unique."""
    named: list[tuple[str, Path]] = []
    for source in sources:
        if source.is_file():
            named.append((source.name, source))
        elif (listing := list_images(source)).images or listing.unreadable:
            listing.require_readable()
            named += [(path.relative_to(source).as_posix(), path) for path in listing.images]
            if skipped := [path.name for path in listing.skipped_images]:
                log.warning(
                    f"Left out of {source}, since that format is not read as a frame: "
                    f"{listed(skipped)}. To include them, convert them to PNG or JPEG."
                )
        else:
            problem = (
                f"has no {', '.join(IMAGE_SUFFIXES)} file" if source.exists() else "is missing"
            )
            raise UserError(f"{source} {problem}. Give image files, or a folder of them.")
    if len(dict(named)) < len(named):
        return {path.as_posix(): path for _, path in named}
    return dict(named)


def load_image(path: Path, size: int | None = None, page: int | None = None) -> np.ndarray:
    """Decode to RGB uint8 (H, W, 3), resized whole to `size` square: a crop could cut a lesion.

    A file of several pages is refused, unless `page` is one of its `image_pages`.
    """
    with _opened(path) as opened:
        if page is None and len(pages := _pages(opened)) > 1:
            raise UserError(
                f"{path} has {len(pages):,} pages, and only one could be used. Save each page as "
                "a file of its own."
            )
        if page:
            opened.seek(page)
        if opened.width * opened.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        has_16_bit_colour = opened.mode.startswith("RGB") and ";16" in str(opened.tile[:1])
        image = _to_rgb(ImageOps.exif_transpose(opened), path)
        if has_16_bit_colour and np.asarray(image).max() < 16:  # Pillow kept the empty high bits
            image = _to_8_bits(_read_16_bit_colour(path, page or 0), path)
    return np.asarray(image) if size is None else resize_image(image, size, size)


def image_pages(path: Path) -> list[int]:
    """The numbers of the frames in a TIFF or an animation, and `[0]` for an ordinary image."""
    with _opened(path) as opened:
        return _pages(opened)


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        with Image.open(path, formats=FORMATS) as opened:
            yield opened
    except Image.DecompressionBombError as error:
        raise UserError(f"{path} is over the limit of {MAX_PIXELS:,} pixels. Shrink it.") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise _unreadable(path, error) from error


def _pages(image: Image.Image) -> list[int]:
    """Previews are not frames: a camera's JPEG may hold one, and a TIFF marks its own."""
    count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    if count == 1 or not isinstance(image, TiffImagePlugin.TiffImageFile):
        return list(range(count))
    pages = [0]
    for page in range(1, count):
        image.seek(page)
        if not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1:
            pages.append(page)
    image.seek(0)
    return pages


def _read_16_bit_colour(path: Path, page: int) -> np.ndarray:
    import cv2  # slow to import, and rarely needed

    flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
    is_read, pages = cv2.imdecodemulti(np.fromfile(path, np.uint8), flags, range=(page, page + 1))
    if not is_read:
        raise ValueError("its 16-bit colours cannot be decoded; save it with 8 bits")
    return pages[0][..., ::-1]


def _to_8_bits(pixels: np.ndarray, path: Path) -> Image.Image:
    """Cameras store 8 or 12 bits in 16-bit files, which at full range would be nearly black."""
    bits = next((bits for bits in (8, 12) if 0 < pixels.max() < 2**bits), 16)
    if bits < 16:
        _say_depth(Path(path).parent, bits)
    scaled = pixels / ((2**bits - 1) / 255)
    return Image.fromarray(scaled.round().clip(0, 255).astype(np.uint8))


@cache
def _say_depth(folder: Path, bits: int) -> None:
    log.warning(f"16-bit images in {folder} use only {bits} bits, and are scaled from that range.")


def resize_image(image: Image.Image | np.ndarray, width: int, height: int) -> np.ndarray:
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))


def _to_rgb(image: Image.Image, path: Path) -> Image.Image:
    if image.mode == "F":
        raise ValueError("floating-point pixels have no fixed range; save it as 8 or 16 bits")
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16 bits at 255
        image = _to_8_bits(np.asarray(image), path)
    if image.has_transparency_data:
        black = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(black, image.convert("RGBA"))
    return image.convert("RGB")


def _unreadable(path: Path, error: Exception) -> UserError:
    cause = getattr(error, "strerror", None) or error
    if isinstance(error, Image.UnidentifiedImageError):
        cause = f"not one of {', '.join(FORMATS)}"
    return UserError(f"Cannot read the image {path}: {cause}. Restore it, or leave it out.")


def image_size(path: Path) -> tuple[int, int]:
    """Width and height as `load_image` would give them, from the header alone."""
    with _opened(path) as image:
        sideways = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return (image.height, image.width) if sideways else image.size


def checksum(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError as error:
        raise _unreadable(path, error) from error


def batched(frames: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    remaining = iter(frames)
    while batch := list(islice(remaining, size)):
        yield np.stack(batch)


def encode_image(pixels: np.ndarray, image_format: str = "PNG") -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format, quality=90, compress_level=3)
    return buffer.getvalue()


def write_image(path: Path, pixels: np.ndarray) -> None:
    write_bytes(path, encode_image(pixels, Image.registered_extensions()[path.suffix]))
