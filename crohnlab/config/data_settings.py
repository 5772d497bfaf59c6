"""The settings under `data`. docs/data.md explains them."""

from dataclasses import dataclass, field
from typing import Literal

from crohnlab.errors import UserError, check_range

# Paths that are sought below `data.root` if they are not in the working folder.
KEYS_BELOW_ROOT = ("data.manifest", "data.readings", "data.masks", "data.boxes")
DATA_PATH_KEYS = ("data.root", *KEYS_BELOW_ROOT, "data.cache_dir")
RANGES = {
    "split_seed": (0, 2**32 - 1),
    "n_folds": (2, 1000),
    "validation": (0, 0.4),
    "holdout": (0, 0.5),
    "size": (16, 4096),
    "start_size": (16, 4096),
    "batch_size": (2, 65536),
    "workers": (0, 256),
    "cache_gb": (0, 1e6),
    "train_size": (2, 1e9),
}


@dataclass
class Columns:
    """The manifest's own names for the standard columns."""

    image: str | None = None
    patient: str | None = None
    video: str | None = None
    group: str | None = None
    fold: str | None = None
    mask: str | None = None


@dataclass
class DataConfig:
    """Where the data is, how to read it, and how to split and load it."""

    root: str | None = None
    manifest: str | None = None
    readings: str | None = None
    readers: list[str] | None = None
    masks: str | None = None
    boxes: str | None = None
    columns: Columns = field(default_factory=Columns)
    pattern: str | None = None
    ids: Literal["auto", "none", "some"] = "auto"
    map: dict[str, str] = field(default_factory=dict)
    labels: str = "label"
    keep_inconclusive: bool = False
    permute_labels: bool = False
    classes: list[str] | None = None
    negative: str | None = None
    task: Literal["multiclass", "binary"] = "multiclass"
    split: Literal["grouped", "official"] = "grouped"
    folds_by: str | None = None
    split_seed: int = 0
    n_folds: int = 5
    folds: list[int] | None = None
    validation: float = 0.1
    holdout: float = 0.0
    train_size: int | None = None
    size: int = 224
    start_size: int | None = None
    batch_size: int = 32
    workers: int | None = None
    cache_dir: str | None = None
    cache_gb: float = 20.0

    def __post_init__(self) -> None:
        if isinstance(self.columns, dict):  # as a script may give them
            self.columns = Columns(**self.columns)


def check_data_settings(data: DataConfig) -> None:
    """Refuse what the types alone cannot, before any file is read."""
    for name, (low, high) in RANGES.items():
        check_range(f"data.{name}", getattr(data, name), low, high)
    if data.root is None and data.manifest is None:
        raise UserError("No data was given. Add data.root=FOLDER to the command.")
    if data.folds_by and data.split == "official":
        raise UserError("data.folds_by and data.split=official both give the folds. Keep one.")
    if data.boxes and data.masks:
        raise UserError("data.boxes and data.masks both give the frames' masks. Keep one.")
    are_drawn = data.split == "grouped" and not data.folds_by  # the others come from the data
    for fold in data.folds or ():
        if fold < 1 or (are_drawn and fold > data.n_folds):
            raise UserError(
                f"data.folds: fold {fold} does not exist. Folds go from 1 to {data.n_folds}."
            )
