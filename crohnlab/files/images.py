"""Finding and decoding images: the one preprocessing path of training and prediction."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from natsort import natsorted
from PIL import ExifTags, Image, ImageOps

from crohnlab.errors import UserError
from crohnlab.files.atomic import write_bytes
from crohnlab.files.digests import file_digest

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
MAX_PIXELS = 80_000_000


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def find_images(folder: Path) -> list[Path]:
    """Every image below `folder`, with numbers in names in numerical order."""
    found = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not is_hidden(name)]
        found += [
            Path(parent, name)
            for name in files
            if name.lower().endswith(IMAGE_SUFFIXES) and not is_hidden(name)
        ]
    return natsorted(found, key=str)


def collect_images(sources: Sequence[Path]) -> dict[str, Path]:
    """Files, and the images in folders, by name: the path below the folder, if that is unique."""
    found: list[tuple[str, Path]] = []
    for source in sources:
        if source.is_file():
            found.append((source.name, source))
        elif images := find_images(source):
            found += [(path.relative_to(source).as_posix(), path) for path in images]
        else:
            problem = (
                f"has no {', '.join(IMAGE_SUFFIXES)} file" if source.exists() else "is missing"
            )
            raise UserError(f"{source} {problem}. Give image files, or a folder of them.")
    if len(dict(found)) < len(found):
        return {path.as_posix(): path for _, path in found}
    return dict(found)


def load_image(path: Path, size: int | None = None) -> np.ndarray:
    """Decode to RGB uint8 (H, W, 3), resized whole to `size` square: a crop could cut a lesion."""
    try:
        with Image.open(path, formats=FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image = _to_rgb(ImageOps.exif_transpose(opened))
    except Image.DecompressionBombError as error:
        raise UserError(f"{path} is over the limit of {MAX_PIXELS:,} pixels. Shrink it.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise _unreadable(path, error) from error
    return np.asarray(image) if size is None else resize_image(image, size, size)


def resize_image(image: Image.Image | np.ndarray, width: int, height: int) -> np.ndarray:
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F":
        raise ValueError("floating-point pixels have no fixed range; save it as 8 or 16 bits")
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16 bits at 255
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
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
    try:
        with Image.open(path, formats=FORMATS) as image:
            sideways = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
            return (image.height, image.width) if sideways else image.size
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise _unreadable(path, error) from error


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
