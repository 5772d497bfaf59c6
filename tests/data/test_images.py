import logging
import os

import cv2
import numpy as np
import pytest
from PIL import Image

from crohnlab.errors import UserError
from crohnlab.files.images import collect_images, find_images, image_pages, list_images, load_image


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("bits", [8, 12, 16])
@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 3)])
def test_sixteen_bit_files_are_scaled_from_the_range_they_use(tmp_path, suffix, bits, shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape)
    stored = (pixels * (2**bits - 1) / 255).round().astype(np.uint16)
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), stored[..., ::-1] if len(shape) == 3 else stored)
    assert (load_image(tmp_path / f"a.{suffix}") == pixels.reshape(8, 8, -1)).all()


def test_later_pages_are_never_dropped_in_silence(tmp_path):
    pages = [Image.new("L", (8, 8), shade) for shade in (10, 20, 30)]
    pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    with pytest.raises(UserError, match="has 3 pages"):
        load_image(tmp_path / "a.tif")
    numbers = image_pages(tmp_path / "a.tif")
    assert [load_image(tmp_path / "a.tif", page=page).max() for page in numbers] == [10, 20, 30]


def test_a_listing_accounts_for_every_file_and_folder(tmp_path, monkeypatch):
    for name in ("a/1.jfif", "a/2.gif", "a/notes.txt", "a/Thumbs.db", "locked/3.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    scandir = os.scandir

    def refuse_locked(path):  # permissions do not bind root, who may be running the tests
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse_locked)
    listing = list_images(tmp_path)
    assert [path.name for path in listing.images] == ["1.jfif"]
    assert [path.name for path in listing.other_files] == ["2.gif", "notes.txt"]
    assert [path.name for path in listing.skipped_images] == ["2.gif"]
    with pytest.raises(UserError, match=r"Cannot list .*locked"):
        find_images(tmp_path)


def test_pictures_in_another_format_are_named_when_images_are_collected(
    tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("crohnlab"), "propagate", True)
    for name in ("1.png", "2.gif"):
        (tmp_path / name).touch()
    assert list(collect_images([tmp_path])) == ["1.png"] and "2.gif" in caplog.text
