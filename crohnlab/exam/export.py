"""A run's networks as one ONNX file, which is written only once it has passed its check."""

import io
import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import pandas as pd
import torch

from crohnlab.data.layouts import read_layout
from crohnlab.data.splits import fold_rows
from crohnlab.errors import UserError, listed
from crohnlab.exam.exportable import Exportable
from crohnlab.exam.field_of_view import find_field_of_view
from crohnlab.exam.model import METADATA_KEY, ExportedModel, ModelCard, weights_digest
from crohnlab.files.atomic import write_bytes
from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.files.images import load_image
from crohnlab.files.parallel import in_parallel
from crohnlab.files.plain import to_json
from crohnlab.models.classifier import Classifier, load_classifier
from crohnlab.models.inference import probabilities
from crohnlab.runs.run import Run

log = logging.getLogger(__name__)

CHECKED_FRAMES = 1000  # in all, over the folds
CALIBRATION_FRAMES = 128
FLOAT_TOLERANCE = 1e-3
ALLOWED_LOSS = {"accuracy": 0.01, "sensitivity": 0.02, "class_accuracy": 0.02}
# Everything after the last convolution stays in float, where rounding would move scores most.
QUANTISED = ["Conv", "Relu", "Clip", "Add", "MaxPool"]


def export(run: Run, out: Path, fold: int | None = None, int8: bool = False) -> dict[str, Any]:
    """The file's card, and under `check` how it compares with the checkpoints."""
    record, config = run.record, run.config
    folds, size = run.chosen_folds(fold), config.data.size
    networks = [load_classifier(folder.model) for folder in folds]
    splits = _frames_with_files(run, int8)
    training = _noise(size)
    tested: list[pd.DataFrame | None] = [None] * len(folds)
    if splits is not None:
        rows = [fold_rows(splits, folder.number) for folder in folds]
        tested = [_sample(splits.iloc[one.test], CHECKED_FRAMES // len(folds)) for one in rows]
        training = _load(_sample(splits.iloc[rows[0].train], CALIBRATION_FRAMES), size)
    field = find_field_of_view(training)
    card = ModelCard(
        classes=record.classes,
        negative=record.negative,
        size=size,
        field_box=[side / size for side in field.box] if field else [0, 0, 1, 1],
        rule=config.evaluation.rule,
        threshold=config.evaluation.threshold,
        network=networks[0].spec.name,
        folds=[folder.number for folder in folds],
        weights=weights_digest(folds),
        int8=int8,
        synthetic=record.synthetic,
    )
    with tempfile.TemporaryDirectory() as scratch, _quietly():
        path = Path(scratch) / "model.onnx"
        onnx.save(_graph(networks), path)
        if int8:
            _quantise(path, training)
        graph = onnx.load(path)
        metadata = to_json({"format": FORMAT_VERSION, **asdict(card)})
        onnx.helper.set_model_props(graph, {METADATA_KEY: metadata})
        onnx.save(graph, path)
        check = _compare(ExportedModel(path), networks, tested)
        _refuse_if_worse(run, check, int8)
        write_bytes(out, path.read_bytes())
    return asdict(card) | {"check": check}


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantiser narrate their work, with advice meant for their authors."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _frames_with_files(run: Run, required: bool) -> pd.DataFrame | None:
    splits, data = run.splits.copy(), run.config.data
    splits.attrs["path"] = run.splits_file
    try:
        return splits.assign(path=read_layout(data).locate(splits))
    except UserError as error:
        if required:
            raise UserError(
                f"int8 is calibrated and checked on the frames of {run.path}, which are not "
                f"where {run.config_file.name} says. Restore them, or export without --int8."
            ) from error
    log.warning("The run's frames have moved, so the export is checked on noise alone.")
    return None


def _sample(frames: pd.DataFrame, most: int) -> pd.DataFrame:
    return frames.sample(min(most, len(frames)), random_state=0)


def _load(frames: pd.DataFrame, size: int) -> list[np.ndarray]:
    return list(in_parallel(partial(load_image, size=size), [*map(Path, frames["path"])]))


def _noise(size: int) -> list[np.ndarray]:
    return list(np.random.default_rng(0).integers(0, 256, (16, size, size, 3), np.uint8))


def _graph(networks: Sequence[Classifier]) -> onnx.ModelProto:
    module, size = Exportable(networks).eval(), networks[0].spec.size
    example = torch.zeros(2, size, size, 3, dtype=torch.uint8)
    try:
        program = torch.onnx.export(
            module,
            (example,),
            input_names=["frames"],
            output_names=list(module(example)),
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        raise UserError(
            f"PyTorch cannot export {networks[0].spec.name} to ONNX. Use the run folder with "
            "`predict`, or train another network."
        ) from error
    assert program is not None
    graph = program.model_proto
    # These hold stack traces, and so the user's own folders.
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info, *graph.graph.initializer):
        del part.metadata_props[:]
    return graph


def _quantise(path: Path, frames: list[np.ndarray]) -> None:
    from onnxruntime.quantization import QuantType, quantize_static

    feeds = iter({"frames": frame[None]} for frame in frames)
    quantize_static(
        path,
        path,
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        op_types_to_quantize=QUANTISED,
        per_channel=True,
        activation_type=QuantType.QUInt8,
        reduce_range=True,  # full-range weights overflow on CPUs without VNNI
    )


def _compare(
    model: ExportedModel, networks: Sequence[Classifier], tested: Sequence[pd.DataFrame | None]
) -> dict[str, Any]:
    """Each fold's network on its own test frames, since the others have learned from those."""
    card, before, after, labels = model.card, [], [], []
    for index, (network, table) in enumerate(zip(networks, tested, strict=True)):
        frames = _noise(card.size) if table is None else _load(table, card.size)
        labels += [] if table is None else list(table["label"])
        before += list(probabilities([network], frames, False, torch.device("cpu")))
        after += [outputs["fold_probabilities"][index] for outputs in in_parallel(model, frames)]
    scores = {"checkpoint": np.array(before), "exported": np.array(after, float)}
    check = {
        "held_out_frames": len(labels),
        "largest_difference": float(abs(scores["checkpoint"] - scores["exported"]).max()),
    }
    truth = pd.Index(card.classes).get_indexer(labels)
    return check | {
        name: _accuracies(one, truth, card) if labels else {} for name, one in scores.items()
    }


def _accuracies(scores: np.ndarray, truth: np.ndarray, card: ModelCard) -> dict[str, float]:
    found = {"class_accuracy": (scores.argmax(axis=1) == truth).mean()}
    if card.negative is not None:
        negative = card.classes.index(card.negative)
        flagged, lesion = card.decision_rule.flags(scores, negative), truth != negative
        found["accuracy"] = (flagged == lesion).mean()
        found["sensitivity"] = flagged[lesion].mean() if lesion.any() else np.nan
    return found


def _refuse_if_worse(run: Run, check: dict[str, Any], int8: bool) -> None:
    if not int8 and not check["largest_difference"] <= FLOAT_TOLERANCE:
        raise UserError(
            f"The export of {run.path} differs from its checkpoint by over {FLOAT_TOLERANCE} in a "
            "probability, so it was not written. Use the run folder with `predict`."
        )
    losses = [
        f"{name.replace('_', ' ')} falls from {value:.1%} to {check['exported'][name]:.1%}"
        for name, value in check["checkpoint"].items()
        if value - check["exported"][name] > ALLOWED_LOSS[name] + 1e-9
    ]
    if int8 and losses:
        raise UserError(
            f"In int8, {listed(losses)} on {check['held_out_frames']:,} held-out frames of "
            f"{run.path}, so it was not written. Export without --int8."
        )
