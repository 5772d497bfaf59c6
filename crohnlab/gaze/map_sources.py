"""Maps to score: a folder of arrays or pictures, what `explain` wrote, or a run's own store."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from crohnlab.data.classes import Classes
from crohnlab.data.splits import HOLDOUT
from crohnlab.errors import UserError, listed
from crohnlab.files.images import MAX_PIXELS, checksum, is_hidden, load_image
from crohnlab.files.parallel import in_parallel
from crohnlab.files.tables import numbers, read_table
from crohnlab.gaze.study import NameMatcher, Study
from crohnlab.runs.run import Run
from crohnlab.saliency.map_folder import MEAN, MapFolder
from crohnlab.saliency.map_store import TESTED, Epoch, MapStore
from crohnlab.saliency.methods import METHODS


@dataclass
class MapSeries:
    """One network's maps by one method, for one fold and epoch."""

    network: str
    method: str
    loaders: dict[str, Callable[[], np.ndarray]]  # by the study's name for the image
    blur: bool = False  # raw and speckled: blur it like a fixation map
    fold: int = 0
    epoch: Epoch = TESTED
    classes: Classes | None = None
    probabilities: dict[str, np.ndarray] = field(default_factory=dict)
    trained_on: int = 0  # images left out because this fold learned from them


def read_map(path: Path) -> np.ndarray:
    try:
        if path.suffix.lower() == ".npy":
            array = np.load(path, mmap_mode="r", allow_pickle=False).view(np.ndarray).squeeze()
        else:
            array = _read_picture(path)
    except (ValueError, OSError, EOFError, AttributeError) as error:
        raise UserError(
            f"Cannot read the map {path}: {error}. Save it as a plain array."
        ) from error
    if array.ndim != 2 or array.dtype.kind not in "fiub" or not 0 < array.size <= MAX_PIXELS:
        raise UserError(f"{path} is {array.dtype} {array.shape}. A map is one plane of numbers.")
    array = array if array.dtype in (np.float32, np.float64) else array.astype(np.float32)
    if not np.isfinite(array.sum()):
        raise UserError(f"{path} has NaN or infinite values. Replace them, or remove the file.")
    return array


def _read_picture(path: Path) -> np.ndarray:
    pixels = load_image(path)
    if (pixels[..., :1] != pixels).any():
        raise ValueError("it is in colour, like an overlay, and a map must be grey")
    with Image.open(path) as image:  # 16 bits keep their precision
        return np.asarray(image) if image.mode.startswith("I") else pixels[..., 0]


def find_maps(
    sources: Sequence[Path], study: Study, epochs_of: str | None = None
) -> list[MapSeries]:
    """`epochs_of` is a method whose maps over the epochs are wanted too, from the first source."""
    names = [source.resolve().name for source in sources]
    if len(set(names)) < len(names):
        names = [str(source) for source in sources]
    found: list[MapSeries] = []
    for source, name in zip(sources, names, strict=True):
        if not source.is_dir():
            raise UserError(f"{source} is not a folder. Give a run, or a folder of maps.")
        if MapFolder(source).exists():
            series = list(_explained(MapFolder(source), name, study))
        elif Run(source).exists():
            series = list(_stored(Run(source), name, study, None if found else epochs_of))
        else:
            series = list(_plain(source, name, study))
        if not any(one.loaders for one in series):
            cause = (
                "trained on every image of"
                if any(one.trained_on for one in series)
                else "has no map for any image of"
            )
            raise UserError(
                f"{source} {cause} {study.folder}, such as {listed(study.images.index, 2)}. Name "
                f"each map like its image (.npy or .png), or make them with `crohnlab explain RUN "
                f"{study.folder / 'stimuli'} --out DIR`."
            )
        found += series
    return found


def _plain(folder: Path, name: str, study: Study) -> Iterator[MapSeries]:
    """The folder's own maps; or, if it has none, those of each folder in it."""
    match = NameMatcher(study.images.index)

    def loaders(folder: Path) -> dict[str, Callable[[], np.ndarray]]:
        files = sorted(
            folder.iterdir(), key=lambda path: path.suffix.lower() == ".npy"
        )  # arrays win
        maps = [path for path in files if path.suffix.lower() in (".npy", ".png")]
        return {image: partial(read_map, path) for path in maps if (image := match(path.name))}

    if own := loaders(folder):
        yield MapSeries(name, name, own)
        return
    for child in sorted(folder.iterdir()):
        if child.is_dir() and not is_hidden(child.name) and (own := loaders(child)):
            yield MapSeries(name, child.name, own)


def _unseen(
    frames: pd.DataFrame,
    study: Study,
    checksums: dict[str, str],
    splits: pd.DataFrame | None,
    fold: int,
) -> tuple[dict[str, int], int]:
    """The row of `frames` for each study image that the fold did not train on; and how many it did.

    Images match by content where the stimuli are at hand, since names like 00001.jpg recur.
    """
    match = NameMatcher(study.images.index)
    learned = (
        set() if splits is None else set(splits["checksum"][~splits["fold"].isin([fold, HOLDOUT])])
    )
    names = frames["checksum"].map(checksums) if checksums else frames["image"].map(match)
    matched, seen = names.notna().to_numpy(), frames["checksum"].isin(learned).to_numpy()
    return {names.iloc[row]: int(row) for row in np.flatnonzero(matched & ~seen)}, int(
        (matched & seen).sum()
    )


def _checksums(study: Study) -> dict[str, str]:
    return dict(
        zip(in_parallel(checksum, list(study.stimuli.values())), study.stimuli, strict=True)
    )


def _explained(folder: MapFolder, name: str, study: Study) -> Iterator[MapSeries]:
    record = folder.read_record()
    table = read_table(folder.table, ["image", "stem", "checksum", "fold"])
    run = Run(Path(record["run"] or folder.path))
    splits = run.splits.copy() if run.exists() else None
    classes, checksums = Classes(tuple(record["classes"]), record["negative"]), _checksums(study)
    if not table["checksum"].isin(checksums).any():  # the same pictures, saved again
        checksums = {}
    for fold, frames in table[table["fold"] != MEAN].groupby("fold"):
        rows, trained_on = _unseen(frames, study, checksums, splits, int(str(fold)))
        scores = np.column_stack([numbers(frames, f"p_{one}") for one in classes.names])
        for method in record["methods"]:
            files = {
                image: folder.array(method, str(fold), frames["stem"].iloc[row])
                for image, row in rows.items()
            }
            yield MapSeries(
                name,
                method,
                {image: partial(read_map, path) for image, path in files.items()},
                METHODS[method].per_pixel and not record["human_like"],
                int(str(fold)),
                TESTED,
                classes,
                {image: scores[row] for image, row in rows.items()},
                trained_on,
            )


def has_stored_maps(run: Run, study: Study) -> bool:
    store = MapStore(run.finished_folds()[0].maps)
    return store.exists() and _checksums(study).keys() <= set(store.index["checksums"])


def _stored(run: Run, name: str, study: Study, epochs_of: str | None) -> Iterator[MapSeries]:
    splits, checksums = run.splits.copy(), _checksums(study)
    for fold in run.finished_folds():
        if not (store := MapStore(fold.maps)).exists():
            continue
        index = store.index
        frames = pd.DataFrame({"image": index["images"], "checksum": index["checksums"]})
        rows, trained_on = _unseen(frames, study, checksums, splits, fold.number)
        wanted: dict[Epoch, list[str]] = {TESTED: index["methods"]}
        if epochs_of is not None:
            method = epochs_of if epochs_of in index["methods"] else index["methods"][0]
            wanted |= {epoch: [method] for epoch in store.epochs()}
        for epoch, methods in wanted.items():
            snapshot = store.read(epoch, methods)
            for method, maps in snapshot.maps.items():
                yield MapSeries(
                    name,
                    method,
                    {image: partial(maps[row].astype, np.float32) for image, row in rows.items()},
                    METHODS[method].per_pixel,
                    fold.number,
                    epoch,
                    Classes(tuple(index["classes"]), index["negative"]),
                    {image: snapshot.probabilities[row] for image, row in rows.items()},
                    trained_on,
                )
