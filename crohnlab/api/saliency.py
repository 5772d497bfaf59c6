"""Saliency maps of a run's networks, and checks of them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from crohnlab.api.arguments import Location, as_path, as_paths
from crohnlab.api.result import Result
from crohnlab.errors import UserError
from crohnlab.saliency.methods import PREDICTED, parse_methods
from crohnlab.saliency.options import MapOptions

if TYPE_CHECKING:
    from crohnlab.models.classifier import Classifier
    from crohnlab.runs.fold_folder import FoldFolder
    from crohnlab.runs.run import Run


def explain(
    model: Location,
    images: Location | Sequence[Location],
    out: Location,
    *,
    fold: int | None = None,
    methods: str | Sequence[str] | None = None,
    target: str = PREDICTED,
    layer: str | None = None,
    human_like: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    trust_code: bool = False,
) -> Result:
    """Write saliency maps of any images: arrays, overlays and a contact sheet.

    Args:
        model: A run folder, or `timm:NAME` for a network with its ImageNet head.
        images: Image files, or folders of them.
        out: The folder to write. Maps that `explain` wrote there earlier are removed.
        fold: Only this fold. The default is every finished one, and their mean.
        methods: Names in `crohnlab.saliency.METHODS`. The default is the quick ones that suit.
        target: `predicted`, `lesion` or a class's name.
        layer: The name of Grad-CAM's layer. The default is the last grid of features.
        human_like: Whether the arrays are blurred and scaled, as the overlays always are.
        overwrite: Whether `out` may hold files that `explain` did not write.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        trust_code: Whether to import a network class that the run names.

    Returns:
        The `methods`, `layer` and `folds` used, the number of `images`, and by method how many
        maps are `blank`. Read the maps with `crohnlab.saliency.MapFolder(out)`.

    Example:
        >>> api.explain("runs/quick", "frames", "maps", methods="grad-cam", target="lesion")
    """
    from crohnlab.files.images import collect_images
    from crohnlab.saliency.explain import ExplainRequest, explain_images, model_named
    from crohnlab.saliency.map_folder import MapFolder

    options = MapOptions(parse_methods(methods), target, layer, device, trust_code)
    files, folder = collect_images(as_paths(images)), MapFolder(as_path(out))
    request = ExplainRequest(model_named(str(model)), files, options, fold, human_like)
    explained = explain_images(request, folder, overwrite)
    return Result(explained, explained.blocks(), [folder.table, folder.sheet])


def stability(
    folder: Location,
    *,
    data: Location | None = None,
    images: Location | Sequence[Location] | None = None,
    map: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    pattern: str | None = None,
    no_ids: bool = False,
    frames: int = 250,
    methods: str | Sequence[str] | None = None,
    target: str = PREDICTED,
    layer: str | None = None,
    device: str = "auto",
    trust_code: bool = False,
) -> Result:
    """Measure how alike the folds' maps are, on frames that none of them trained on.

    Args:
        folder: A run with at least two finished folds. `stability.*` is written into it.
        data: An outside data set with labels. The default is the run's holdout.
        images: Outside images with no labels, in place of `data`.
        map: Sends a label of `data` to one of the run's classes, to `lesion` or to `skip`.
        columns: The name in `data` of a column such as `patient`.
        pattern: What the paths in `data` say, as in `{video}_{frame}.jpg`.
        no_ids: Your word that nothing in `data` names a patient.
        frames: The most frames to use.

    The other arguments are those of `explain`.

    Returns:
        Under `stability`, a row for each method and label, whose `cc` is the mean correlation.
    """
    from crohnlab.runs.run import Run
    from crohnlab.runs.table_options import TableOptions
    from crohnlab.saliency.run_checks import check_stability
    from crohnlab.saliency.unseen_frames import OutsideSet

    if data is None and (map or columns or pattern or no_ids):
        raise UserError("--map, --columns, --pattern and --no-ids say how to read --data. Give it.")
    tables = TableOptions(columns=columns or {}, pattern=pattern, no_ids=no_ids)
    report = check_stability(
        Run(as_path(folder)),
        MapOptions(parse_methods(methods), target, layer, device, trust_code),
        frames,
        None if data is None else OutsideSet(as_path(data), map or {}, tables),
        None if images is None else as_paths(images),
    )
    return Result(report.result, [report.table], report.written)


def sanity(
    folder: Location,
    *,
    fold: int | None = None,
    frames: int = 50,
    permutation: bool = True,
    methods: str | Sequence[str] | None = None,
    layer: str | None = None,
    device: str = "auto",
    trust_code: bool = False,
) -> Result:
    """Find which saliency method to trust for a run's network.

    Args:
        folder: A run. `sanity.*` is written into it.
        fold: The fold to check. The default is the first finished one.
        frames: The most lesion frames to use, from that fold's test set.
        permutation: Whether to train the fold again on permuted labels, as a control.

    The other arguments are those of `explain`.

    Returns:
        Under `methods`, each method's scores and the checks that it `failed`. Under `trusted`, the
        methods that pass them all, the most faithful first.
    """
    from crohnlab.runs.run import Run
    from crohnlab.saliency.run_checks import check_sanity

    report = check_sanity(
        Run(as_path(folder)),
        MapOptions(parse_methods(methods), layer=layer, device=device, trust_code=trust_code),
        frames,
        fold,
        _train_control if permutation else None,
    )
    return Result(report.result, [report.table], report.written)


def _train_control(
    run: "Run", fold: "FoldFolder", options: MapOptions
) -> "tuple[Classifier, float]":
    from crohnlab.training.permuted import permuted_control  # Lightning is slow to import

    return permuted_control(run, fold, options)
