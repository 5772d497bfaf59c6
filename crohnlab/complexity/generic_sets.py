"""The study's generic data sets, from torchvision to a folder with a manifest."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torchvision import datasets

from crohnlab.errors import UserError, check_range, suggestion
from crohnlab.files.images import is_hidden, write_image
from crohnlab.files.sheets import write_csv
from crohnlab.progress import progress

NAMES = ("cifar10", "svhn", "fashion-mnist")
OWN_FILE = re.compile(r"downloads/.*|images/[12]-\d{6}\.png")


def _open(name: str, downloads: Path, training: bool) -> Any:
    if name == "svhn":
        return datasets.SVHN(downloads, "train" if training else "test", download=True)
    kind = datasets.CIFAR10 if name == "cifar10" else datasets.FashionMNIST
    return kind(downloads, training, download=True)


def fetch(name: str, out: Path, limit: int | None) -> int:
    """Download a data set into a folder, and give the number of its images.

    The test set becomes official fold 1, and each image its own group. `limit` caps each fold.
    """
    check_range("--limit", limit, 1, 1e9)
    if name not in NAMES:
        raise UserError(f"'{name}' is not a generic data set. {suggestion(name, NAMES)}")
    _refuse_other_files(out)
    rows: list[tuple[str, int, int, int]] = []
    for fold, training in ((1, False), (2, True)):
        try:
            source = _open(name, out / "downloads", training)
        except (OSError, RuntimeError) as error:
            raise UserError(
                f"Cannot download {name}: {str(error).splitlines()[0]} Connect to the internet, or "
                f"put torchvision's files in {out / 'downloads'}."
            ) from error
        for index in progress(range(min(limit or len(source), len(source))), f"Fold {fold}"):
            image, label = source[index]
            write_image(out / (path := f"images/{fold}-{index:06d}.png"), np.asarray(image))
            rows.append((path, label, fold, len(rows)))
    write_csv(out / "manifest.csv", pd.DataFrame(rows, columns=["image", "label", "fold", "group"]))
    return len(rows)


def _refuse_other_files(out: Path) -> None:
    """A manifest among other frames would hide them. An interrupted download may go on."""
    if (out / "manifest.csv").exists():
        raise UserError(f"{out} already holds a data set. Choose another folder.")
    for path in out.rglob("*"):
        name = path.relative_to(out).as_posix()
        if path.is_file() and not is_hidden(path.name) and not OWN_FILE.fullmatch(name):
            raise UserError(f"{out} holds other files, such as {name}. Choose a new folder.")
