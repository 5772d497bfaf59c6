"""Verbs that make and check saliency maps."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from crohnlab import api
from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, add_network_options, add_overwrite, key_values, options_of
from crohnlab.saliency.methods import METHODS, PREDICTED


def register(verbs: Verbs) -> None:
    parser = verbs.add("explain", explain)
    parser.add_argument(
        "model", metavar="RUN", help="a run folder, or timm:NAME for ImageNet weights"
    )
    parser.add_argument("images", type=Path, nargs="+", metavar="IMAGES", help="files or folders")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--fold", type=int, help="only this fold")
    parser.add_argument("--human-like", action="store_true", help="blur and scale the arrays too")
    add_overwrite(parser)
    _add_map_options(parser, with_target=True)

    parser = verbs.add("stability", stability)
    parser.add_argument("folder", type=Path, metavar="RUN")
    frames = parser.add_mutually_exclusive_group()
    frames.add_argument("--data", type=Path, help="an outside data set (default: the holdout)")
    frames.add_argument("--images", type=Path, nargs="+", help="outside images with no labels")
    parser.add_argument("--frames", type=int, default=250, help="use at most this many")
    reading = parser.add_argument_group("reading --data, as `evaluate` does")
    reading.add_argument("--map", nargs="+", default=[], metavar="THEIRS=OURS", help="for labels")
    reading.add_argument("--columns", nargs="+", default=[], metavar="ROLE=NAME")
    reading.add_argument("--pattern", help="what the paths say, as in '{video}_{frame}.jpg'")
    reading.add_argument("--no-ids", action="store_true", help="nothing in it names patients")
    _add_map_options(parser, with_target=True)

    parser = verbs.add("sanity", sanity)
    parser.add_argument("folder", type=Path, metavar="RUN")
    parser.add_argument("--fold", type=int, help="default: the first finished one")
    parser.add_argument("--frames", type=int, default=50, help="use at most this many")
    parser.add_argument(
        "--no-permutation",
        dest="permutation",
        action="store_false",
        help="do not train a fold on permuted labels",
    )
    _add_map_options(parser, with_target=False)


def _add_map_options(parser: ArgumentParser, with_target: bool) -> None:
    parser.add_argument(
        "--methods",
        nargs="+",
        metavar="METHOD",
        help=f"from {', '.join(METHODS)} (default: the quick ones that suit the model)",
    )
    if with_target:
        parser.add_argument("--target", default=PREDICTED, help="predicted, lesion, or a class")
    parser.add_argument(
        "--layer", metavar="NAME", help="Grad-CAM's layer (default: the last grid of features)"
    )
    add_network_options(parser)


def explain(arguments: Namespace) -> Result:
    """Saliency maps of any images: arrays, overlays and a contact sheet."""
    return api.explain(**options_of(arguments))


def stability(arguments: Namespace) -> Result:
    """How alike the folds' maps are, on frames that none of them trained on."""
    options = options_of(arguments)
    for name in ("map", "columns"):
        options[name] = key_values(f"--{name}", options[name])
    return api.stability(**options)


def sanity(arguments: Namespace) -> Result:
    """Which saliency method to trust for this model."""
    return api.sanity(**options_of(arguments))
