"""Maps to score: a folder of arrays or pictures, what `explain` wrote, or a run's own store."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from crohnlab.data.classes import Classes
from crohnlab.data.splits import HOLDOUT
from crohnlab.errors import UserError, listed
from crohnlab.files.images import MAX_PIXELS, checksum, is_hidden, load_image
from crohnlab.files.parallel import in_parallel
from crohnlab.gaze.names import NameMatcher
from crohnlab.gaze.study import STIMULI_FOLDER, Study
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.run import Run
from crohnlab.saliency.map_folder import MapFolder
from crohnlab.saliency.map_store import TESTED, Epoch, MapStore
from crohnlab.saliency.methods import METHODS

MAP_SUFFIXES = (".png", ".npy")  # of two files for one image, the later kind is used


@dataclass(frozen=True)
class MapSeries:
    """One network's maps by one method, for one fold and epoch.

    Attributes:
        loaders: By the study's name for an image, a function that gives its map (H, W).
        blur: Whether the maps are raw and speckled, and are to be blurred like fixations.
        probabilities: By image, the network's output for each of `classes`, if it is known.
        rule: When the run that made the maps calls a frame a lesion.
        trained_on: How many images are left out because this fold learned from them.
        notes: Sentences about what the maps' folder held and was not used.
    """

    network: str
    method: str
    loaders: dict[str, Callable[[], np.ndarray]]
    blur: bool = False
    fold: int = 0
    epoch: Epoch = TESTED
    classes: Classes | None = None
    probabilities: dict[str, np.ndarray] = field(default_factory=dict)
    rule: DecisionRule = field(default_factory=DecisionRule)
    trained_on: int = 0
    notes: tuple[str, ...] = ()


def find_maps(
    folders: Sequence[Path], study: Study, epochs_of: str | None = None
) -> list[MapSeries]:
    """The maps of the study's images in each folder. A network is named after its folder.

    Args:
        epochs_of: A method whose maps over the epochs are wanted too, from the first folder. If
            the run does not have it, its first method stands in.
    """
    names = [folder.resolve().name for folder in folders]
    if len(set(names)) < len(names):
        names = [str(folder) for folder in folders]
    all_series: list[MapSeries] = []
    for folder, name in zip(folders, names, strict=True):
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder. Give a run, or a folder of maps.")
        if MapFolder(folder).exists():
            own = list(_explained(MapFolder(folder), name, study))
        elif Run(folder).exists():
            own = list(_stored(Run(folder), name, study, None if all_series else epochs_of))
        else:
            own = _plain(folder, name, study)
        if not any(series.loaders for series in own):
            was_trained = any(series.trained_on for series in own)
            cause = "trained on every image of" if was_trained else "has no map for any image of"
            raise UserError(
                f"{folder} {cause} {study.folder}, such as {listed(study.images.index, 2)}. Name "
                f"each map like its image (.npy or .png), or make them with `crohnlab explain RUN "
                f"{study.folder / STIMULI_FOLDER} --out DIR`."
            )
        all_series += own
    return all_series


def has_stored_maps(run: Run, study: Study) -> bool:
    """Whether the run kept maps of all the study's stimuli while it trained."""
    store = MapStore(run.finished_folds()[0].maps)
    return store.exists() and _by_checksum(study).keys() <= set(store.index.checksums)


def read_map(path: Path) -> np.ndarray:
    """A map (H, W) of floats, from a `.npy` file or a grey picture."""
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


def _plain(folder: Path, name: str, study: Study) -> list[MapSeries]:
    """The folder's own maps, or if it has none, those of each folder in it."""
    match = NameMatcher(study.images.index)

    def series_in(folder: Path, method: str) -> MapSeries:
        entries = sorted(path for path in folder.iterdir() if not is_hidden(path.name))
        files = {
            image: path
            for suffix in MAP_SUFFIXES
            for path in entries
            if path.suffix.lower() == suffix and (image := match(path.name))
        }
        used = set(files.values())
        unused = [path.name for path in entries if path not in used]
        notes = (f"Not used as maps, in {folder}: {listed(unused, 3)}.",) if unused else ()
        loaders = {image: partial(read_map, path) for image, path in files.items()}
        return MapSeries(name, method, dict(loaders), notes=notes)

    if (own := series_in(folder, name)).loaders:
        return [own]
    children = sorted(path for path in folder.iterdir() if path.is_dir())
    inner = [series_in(child, child.name) for child in children if not is_hidden(child.name)]
    notes = tuple(note for series in inner for note in series.notes)
    return [MapSeries(name, s.method, s.loaders, notes=notes) for s in inner if s.loaders]


def _by_checksum(study: Study) -> dict[str, str]:
    checksums = in_parallel(checksum, list(study.stimuli.values()))
    return dict(zip(checksums, study.stimuli, strict=True))


def _unseen(
    names: Sequence[str | None], checksums: Sequence[str], run: Run | None, fold: int
) -> tuple[dict[str, int], int]:
    """The position of each study image that the fold did not train on, and how many it did.

    `names` holds the study's name for each image that has maps, or None if it has none.
    """
    learned = set(run.splits["checksum"][~run.splits["fold"].isin([fold, HOLDOUT])] if run else ())
    in_study = {row: name for row, name in enumerate(names) if name is not None}
    unseen = {row: name for row, name in in_study.items() if checksums[row] not in learned}
    return {name: row for row, name in unseen.items()}, len(in_study) - len(unseen)


def _study_names(
    images: Sequence[str], checksums: Sequence[str], study: Study, by_checksum: dict[str, str]
) -> list[str | None]:
    """Images match by content where the stimuli are at hand, since names like 00001.jpg recur."""
    if by_checksum:
        return [by_checksum.get(content) for content in checksums]
    return list(map(NameMatcher(study.images.index), images))


def _explained(folder: MapFolder, name: str, study: Study) -> Iterator[MapSeries]:
    record, run, folds = folder.record, folder.run, folder.fold_images()
    notes = []
    if record.run and not run:
        notes.append(
            f"The run that made {folder.path} is no longer in {record.run}, so any images that it "
            "trained on could not be left out."
        )
    by_checksum = _by_checksum(study)
    if not any(by_checksum.keys() & fold.checksums for fold in folds):
        by_checksum = {}  # these are the same pictures, saved again
    for fold in folds:
        names = _study_names(fold.images, fold.checksums, study, by_checksum)
        rows, trained_on = _unseen(names, fold.checksums, run, fold.fold)
        for method in record.methods:
            paths = [folder.array(method, fold.fold, stem) for stem in fold.stems]
            yield MapSeries(
                name,
                method,
                {image: partial(read_map, paths[row]) for image, row in rows.items()},
                blur=METHODS[method].per_pixel and not record.human_like,
                fold=fold.fold,
                classes=folder.classes,
                probabilities={image: fold.probabilities[row] for image, row in rows.items()},
                rule=folder.rule,
                trained_on=trained_on,
                notes=tuple(notes),
            )


def _stored(run: Run, name: str, study: Study, epochs_of: str | None) -> Iterator[MapSeries]:
    by_checksum = _by_checksum(study)
    for fold in run.finished_folds():
        if not (store := MapStore(fold.maps)).exists():
            continue
        index = store.index
        names = _study_names(index.images, index.checksums, study, by_checksum)
        rows, trained_on = _unseen(names, index.checksums, run, fold.number)
        wanted: dict[Epoch, list[str]] = {TESTED: index.methods}
        if epochs_of is not None:
            method = epochs_of if epochs_of in index.methods else index.methods[0]
            wanted |= {epoch: [method] for epoch in store.epochs()}
        for epoch, methods in wanted.items():
            snapshot = store.read(epoch, methods)
            probabilities = {image: snapshot.probabilities[row] for image, row in rows.items()}
            for method, maps in snapshot.maps.items():
                yield MapSeries(
                    name,
                    method,
                    {image: partial(maps[row].astype, np.float32) for image, row in rows.items()},
                    blur=METHODS[method].per_pixel,
                    fold=fold.number,
                    epoch=epoch,
                    classes=store.classes,
                    probabilities=probabilities,
                    rule=run.rule,
                    trained_on=trained_on,
                )
