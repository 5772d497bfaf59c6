"""The `explain` verb: maps of any images, by each fold and averaged, in a folder of their own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from crohnlab import __version__
from crohnlab.errors import UserError, counted
from crohnlab.files.digests import digest, file_digest
from crohnlab.files.images import checksum
from crohnlab.files.outputs import own_outputs
from crohnlab.files.parallel import in_parallel
from crohnlab.files.plain import to_plain
from crohnlab.files.privacy import lock_file
from crohnlab.reporting.document import Block, Notes
from crohnlab.runs.run import Run
from crohnlab.saliency.map_folder import MapFolder, MapRecord, file_stems
from crohnlab.saliency.map_writer import MapWriter
from crohnlab.saliency.options import MapOptions

TIMM_PREFIX = "timm:"


@dataclass(frozen=True)
class ExplainRequest:
    """What to explain, and how."""

    model: Run | str  # a run, or the name of a network as timm ships it
    images: Mapping[str, Path]  # by name
    options: MapOptions = field(default_factory=MapOptions)
    fold: int | None = None  # the default is every finished fold
    human_like: bool = False

    @cached_property
    def checksums(self) -> list[str]:
        """Each image's checksum."""
        return list(in_parallel(checksum, self.images.values()))

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the weights, the images, the decision rule and whatever shapes the maps."""
        model: list[object] = [self.model]
        if isinstance(run := self.model, Run):
            weights = [(fold.number, fold.model) for fold in run.chosen_folds(self.fold)]
            model = [run.path.absolute(), to_plain(run.rule)]
            model += [(number, path.is_file() and file_digest(path)) for number, path in weights]
        options = self.options
        choices = [list(options.methods or ()), options.target, options.layer, self.human_like]
        return digest([__version__, *model, *choices, *self.images, *self.checksums])


@dataclass(frozen=True)
class Explained:
    """What `explain` did."""

    record: MapRecord
    blank: dict[str, int]  # by method: how many of the folds' maps are blank

    def as_stored(self) -> dict[str, object]:
        """The form that `--json` prints."""
        internal = ("complete", "request", "stems")
        shown = {name: value for name, value in vars(self.record).items() if name not in internal}
        return shown | {"images": len(self.record.stems), "blank": self.blank}

    def blocks(self) -> list[Block]:
        """The sentences that the verb prints."""
        record = self.record
        images, networks = (
            counted(len(record.stems), "image"),
            counted(len(record.folds), "network"),
        )
        notes = [
            f"{counted(maps, f'{method} map')} came out blank, as maps.csv records."
            for method, maps in self.blank.items()
            if maps
        ]
        return [f"Explained {images} with {networks}: {', '.join(record.methods)}.", Notes(notes)]


def model_named(model: str) -> Run | str:
    """The run in a folder, or for `timm:NAME` the network's name."""
    if model.startswith(TIMM_PREFIX):
        return model.removeprefix(TIMM_PREFIX)
    return Run(Path(model).expanduser())


def explain_images(request: ExplainRequest, out: MapFolder, overwrite: bool = False) -> Explained:
    """Write the maps of the request in a folder, in place of any that `explain` left there."""
    if isinstance(request.model, str) and request.fold is not None:
        raise UserError(f"{TIMM_PREFIX}{request.model} has no folds. Leave out --fold.")
    out.check_replaceable(request.images, overwrite)
    fingerprint = request.fingerprint  # a missing run or image is refused before torch is loaded

    from crohnlab.saliency.explainer import explain_each, load_explainers

    explainers = load_explainers(request.model, request.fold, request.options)
    first = next(iter(explainers.values()))
    run = request.model if isinstance(request.model, Run) else None
    record = MapRecord(
        complete=False,
        methods=first.methods,
        target=first.target,
        layer=first.layer,
        classes=list(first.classes.names),
        negative=first.classes.negative,
        model=run.path.resolve().name if run else f"{TIMM_PREFIX}{request.model}",
        run=str(run.path.absolute()) if run else None,
        folds=list(explainers),
        human_like=request.human_like,
        rule=run.rule if run else None,
        request=fingerprint,
        stems=file_stems(request.images),
    )
    made = explain_each(list(explainers.values()), list(request.images.values()))
    with lock_file(out.path / ".lock"), own_outputs("explain", [out.table, out.sheet], overwrite):
        writer = MapWriter(out, record)
        for (image, path), stem, content, maps in zip(
            request.images.items(), record.stems, request.checksums, made, strict=True
        ):
            writer.add(image, path, stem, content, maps)
        writer.finish()
    return Explained(out.record, writer.blank)


def current_maps(
    run: Run, images: Mapping[str, Path], folder: Path, options: MapOptions | None = None
) -> MapFolder:
    """A folder with every finished fold's maps of these images, which are made only if need be.

    The folder is reused, without importing torch, while the weights, the images, the decision rule
    and the options stay the same. Otherwise the maps in it are replaced.

    Args:
        run: The run to explain.
        images: The image files, by name.
        folder: Where the maps are kept. It must be new, empty, or one that `explain` wrote.
        options: The methods, the target, the device, and whether the run's code is trusted.
    """
    request, out = ExplainRequest(run, images, options or MapOptions()), MapFolder(folder)
    if not out.answers(request.fingerprint):
        explain_images(request, out, overwrite=out.exists())
    return out
