"""Caltech-UCSD Birds, which the Reactive Bias paper uses: class folders and a fixed test set."""

from pathlib import Path

import pandas as pd

from crohnlab.errors import UserError
from crohnlab.files.sheets import Sheet, read_text

TEST_FOLD, TRAINING_FOLD = "1", "2"


def read_cub(root: Path) -> Sheet | None:
    """The 2011 or the 2010 release, if `root` is one. Its test set is fold 1."""
    if (source := root / "train_test_split.txt").is_file():
        names, trains = _by_id(root / "images.txt"), _by_id(source)
        if names.keys() != trains.keys():
            raise UserError(f"{source} and images.txt list different images. Unpack CUB again.")
        folds = {
            name: TRAINING_FOLD if trains[key] == "1" else TEST_FOLD for key, name in names.items()
        }
    elif (source := root / "lists" / "test.txt").is_file():
        folds = dict.fromkeys(read_text(source.with_name("train.txt")).split(), TRAINING_FOLD)
        folds |= dict.fromkeys(read_text(source).split(), TEST_FOLD)
    else:
        return None
    rows = [(f"images/{name}", name.split("/")[0], fold) for name, fold in folds.items()]
    columns = ["image", "label", "fold"]
    return Sheet(source, pd.DataFrame(rows, columns=columns, index=range(1, len(rows) + 1)))


def _by_id(path: Path) -> dict[str, str]:
    words = read_text(path).split()
    return dict(zip(words[::2], words[1::2], strict=False))
