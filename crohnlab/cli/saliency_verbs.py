"""Verbs that make and check saliency maps."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs
from crohnlab.errors import UserError, check_range
from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.reporting.document import Notes, Section
from crohnlab.runs.run import Run
from crohnlab.saliency.methods import METHODS, PREDICTED, check_methods


def register(verbs: Verbs) -> None:
    parser = verbs.add("explain", explain)
    parser.add_argument(
        "model", metavar="RUN", help="a run folder, or timm:NAME for ImageNet weights"
    )
    parser.add_argument("images", type=Path, nargs="+", metavar="IMAGES", help="files or folders")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--fold", type=int, help="only this fold")
    parser.add_argument("--human-like", action="store_true", help="blur and scale the arrays too")
    _add_methods(parser, with_target=True)

    parser = verbs.add("stability", stability)
    parser.add_argument("folder", type=Path, metavar="RUN")
    frames = parser.add_mutually_exclusive_group()
    frames.add_argument("--data", type=Path, help="an outside data set (default: the holdout)")
    frames.add_argument("--images", type=Path, nargs="+", help="outside images with no labels")
    parser.add_argument("--frames", type=int, default=250, help="use at most this many")
    _add_methods(parser, with_target=True)

    parser = verbs.add("sanity", sanity)
    parser.add_argument("folder", type=Path, metavar="RUN")
    parser.add_argument("--fold", type=int, help="default: the first finished one")
    parser.add_argument("--frames", type=int, default=50, help="use at most this many")
    parser.add_argument(
        "--no-permutation", action="store_true", help="do not train a fold on permuted labels"
    )
    _add_methods(parser, with_target=False)


def _add_methods(parser: ArgumentParser, with_target: bool) -> None:
    parser.add_argument(
        "--methods",
        nargs="+",
        metavar="METHOD",
        help=f"from {', '.join(METHODS)} (default: the quick ones that suit the model)",
    )
    if with_target:
        parser.add_argument("--target", default=PREDICTED, help="predicted, lesion, or a class")


def _methods(arguments: Namespace) -> list[str] | None:
    methods = [name for word in arguments.methods or () for name in word.split(",")]
    check_methods(methods)
    return methods or None


def explain(arguments: Namespace) -> Result:
    """Saliency maps of any images: arrays, overlays and a contact sheet."""
    from crohnlab.files.images import collect_images
    from crohnlab.saliency.map_folder import MapFolder

    methods, out = _methods(arguments), MapFolder(arguments.out)
    out.refuse_foreign()
    images = collect_images(arguments.images)

    from crohnlab.saliency.explain import load_explainers, write_explanations

    explainers = load_explainers(arguments.model, arguments.fold, methods, arguments.target)
    found = write_explanations(arguments.model, explainers, images, out, arguments.human_like)
    summary = f"{len(images):,} images, {len(explainers)} folds: {', '.join(found['methods'])}."
    blank = [
        f"{n:,} {name} maps are blank; maps.csv flags them."
        for name, n in found["blank"].items()
        if n
    ]
    return Result(found, [summary, Notes(blank)], [out.table, out.sheet])


def stability(arguments: Namespace) -> Result:
    """How alike the folds' maps are, on frames that none of them trained on."""
    from crohnlab.files.atomic import write_json
    from crohnlab.reporting.text import write_tables
    from crohnlab.saliency.checks_report import stability_table
    from crohnlab.saliency.unseen_frames import balanced_sample, frames_no_fold_saw
    from crohnlab.tracking.wandb_runs import log_analysis

    methods, run = _methods(arguments), Run(arguments.folder)
    check_range("--frames", arguments.frames, 1, 1e6)
    run.finished_folds()
    frames, notes = frames_no_fold_saw(run, arguments.data, arguments.images)

    from crohnlab.saliency.explain import load_explainers
    from crohnlab.saliency.stability import measure_stability

    explainers = list(load_explainers(str(run.path), None, methods, arguments.target).values())
    frames = balanced_sample(frames, arguments.frames, explainers[0].classes)
    found = measure_stability(explainers, frames)
    table = stability_table(found, [*notes, *_synthetic(run)])
    data = {
        "folds": len(explainers),
        "target": arguments.target,
        "stability": found,
        "notes": notes,
    }
    write_json(run.path / "stability.json", {"format": FORMAT_VERSION, **data})
    log_analysis(run.path, "stability", [table])
    return Result(data, [table], write_tables(run.path / "stability", [table]))


def sanity(arguments: Namespace) -> Result:
    """Which saliency method to trust for this model."""
    from crohnlab.files.atomic import write_json
    from crohnlab.reporting.html import write_html
    from crohnlab.reporting.text import write_tables
    from crohnlab.saliency.checks_report import erasing_figures, sanity_table, trusted
    from crohnlab.saliency.unseen_frames import own_frames
    from crohnlab.tracking.wandb_runs import log_analysis

    methods, run = _methods(arguments), Run(arguments.folder)
    check_range("--frames", arguments.frames, 1, 1e6)
    fold, negative = run.chosen_folds(arguments.fold)[0], run.record.negative
    frames = own_frames(run, fold.number)
    frames = (
        frames[frames["label"] != negative].sample(frac=1, random_state=0).head(arguments.frames)
    )
    if frames.empty:
        raise UserError(
            f"Fold {fold.number} has no lesion among its test frames. Use another --fold."
        )

    from crohnlab.models.classifier import load_classifier
    from crohnlab.models.hardware import choose_device
    from crohnlab.saliency.explainer import Explainer
    from crohnlab.saliency.sanity import check_sanity
    from crohnlab.training.permuted import permuted_control

    network = load_classifier(fold.model).to(choose_device())
    methods = Explainer(network, negative, methods).methods  # refused before any training
    notes = [
        f"{len(frames):,} frames of fold {fold.number}, in {frames['group'].nunique():,} groups."
    ]
    control = None
    if not arguments.no_permutation:
        control, learned = permuted_control(run, fold)
        control.to(choose_device())
        notes.append(f"The control learned {learned:.0%} of its permuted training labels.")
    found = check_sanity(network, control, negative, methods, frames)
    table = sanity_table(found, [*notes, *_synthetic(run)])
    data = {
        "fold": fold.number,
        "frames": len(frames),
        "methods": found,
        "trusted": trusted(found),
        "notes": notes,
    }
    write_json(run.sanity, {"format": FORMAT_VERSION, **data})
    log_analysis(run.path, "sanity", [table])
    page = run.path / "sanity.html"
    write_html(page, "Saliency checks", [Section("Results", [table, *erasing_figures(found)])])
    return Result(data, [table], [*write_tables(run.path / "sanity", [table]), page])


def _synthetic(run: Run) -> list[str]:
    from crohnlab.runs.predictions import SYNTHETIC_NOTE

    return [SYNTHETIC_NOTE] if run.record.synthetic else []
