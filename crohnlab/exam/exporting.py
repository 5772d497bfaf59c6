"""A run's networks as one ONNX file, which is written only once it has passed its check."""

import io
import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch

from crohnlab.errors import UserError
from crohnlab.exam.card import ModelCard
from crohnlab.exam.cross_validation import cross_validate
from crohnlab.exam.export_check import ExportCheck, compare
from crohnlab.exam.export_frames import ExportFrames, export_frames
from crohnlab.exam.exportable import Exportable
from crohnlab.exam.field_of_view import FieldOfView, find_field_of_view
from crohnlab.exam.likeness import UsualFrames, shorten
from crohnlab.exam.model import ExportedModel, metadata, weights_digest
from crohnlab.exam.operating import OperatingPoint
from crohnlab.exam.overlap import learned_frames, marks_of
from crohnlab.exam.quantising import quantised
from crohnlab.exam.wording import cross_validated_blocks
from crohnlab.files.atomic import write_bytes
from crohnlab.files.outputs import own_outputs
from crohnlab.files.parallel import in_parallel
from crohnlab.files.plain import to_plain
from crohnlab.models.classifier import Classifier, load_classifier
from crohnlab.models.hardware import choose_device
from crohnlab.reporting.document import Block, Rows, Table, percent
from crohnlab.runs.fold_folder import FINAL, FoldFolder
from crohnlab.runs.run import Run

MEASURES = {"accuracy": "Lesion or normal", "sensitivity": "Sensitivity", "class_accuracy": "Class"}


@dataclass(frozen=True)
class Export:
    """A model that has been exported: what the file says of itself, and how it passed its check."""

    card: ModelCard
    operating_curve: list[OperatingPoint]
    check: ExportCheck
    has_maps: bool
    takes_batches: bool
    out: Path

    def as_stored(self) -> dict[str, object]:
        """The card's fields, followed by the others."""
        return to_plain(self.card) | {
            key: part for key, part in vars(self).items() if key != "card"
        }

    def blocks(self) -> list[Block]:
        """The check and the cross-validated figures, to show."""
        check = self.check
        rows: Rows = [
            [title, percent(check.checkpoint[name]), percent(check.exported[name])]
            for name, title in MEASURES.items()
            if name in check.checkpoint
        ]
        title = f"Percent right on {check.held_out_frames:,} held-out frames, in one orientation"
        note = f"The largest difference in a probability is {check.largest_difference:.2g}."
        blocks: list[Block] = [
            Table(title, ["", "Checkpoint", "Exported"], rows, note) if rows else note
        ]
        if self.card.cross_validated:
            blocks += cross_validated_blocks(self.card.cross_validated, self.operating_curve)
        if not self.has_maps:
            blocks.append("This network has no grid of features to score, so it gives no maps.")
        if not self.takes_batches:
            blocks.append("The file takes one frame a call, which is all that `screen` needs.")
        return blocks


def export_run(
    run: Run,
    out: Path,
    fold: int | None = None,
    int8: bool = False,
    overwrite: bool = False,
    trust_code: bool = False,
    device: str = "cpu",
) -> Export:
    """Export one fold, or else the run's final model, or else the mean of its finished folds.

    Args:
        overwrite: Replace a file at `out` that `export` did not write.
        trust_code: Import the classes that the run's config names.
        device: Where the checkpoints run, for the check and the operating curve.
    """
    if out.suffix.lower() != ".onnx":
        raise UserError(f"{out} is not an ONNX file's name. End it with .onnx.")
    with own_outputs("export", [out], overwrite):
        return _export(run, run.deployed_folds(fold), out, int8, trust_code, choose_device(device))


def _export(
    run: Run,
    folds: Sequence[FoldFolder],
    out: Path,
    int8: bool,
    trust_code: bool,
    device: torch.device,
) -> Export:
    networks = [load_classifier(folder.model, trust_code) for folder in folds]
    frames = export_frames(run, folds, int8)
    size = run.config.data.size
    field = find_field_of_view(frames.training) or FieldOfView.whole(size, size)
    card = _card(run, folds, networks[0].spec.name, field, int8)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        with _quietly():
            graph = _graph(networks)
            if int8:
                graph = quantised(graph, frames.training, path)
        model = _saved(graph, path, metadata(card))
        check = compare(model, networks, frames.checked, device)
        check.require_passed(run.path, int8)
        usual = _usual_frames(model, frames, field)
    figures, curve = cross_validate(run, folds, int8, trust_code, device)
    card = replace(card, cross_validated=figures)
    marks = marks_of(learned_frames(run, folds)["checksum"])
    onnx.helper.set_model_props(graph, metadata(card, curve, usual, marks))
    write_bytes(out, graph.SerializeToString())
    has_maps = any(output.name == "activation" for output in graph.graph.output)
    takes_batches = bool(graph.graph.input[0].type.tensor_type.shape.dim[0].dim_param)
    return Export(card, curve, check, has_maps, takes_batches, out)


def _card(
    run: Run,
    folds: Sequence[FoldFolder],
    network: str,
    field: FieldOfView,
    int8: bool,
) -> ModelCard:
    size = run.config.data.size
    return ModelCard(
        classes=run.record.classes,
        negative=run.record.negative,
        size=size,
        field_box=[side / size for side in field.box],
        rule=run.rule.kind,
        threshold=run.rule.threshold,
        network=network,
        folds=[folder.number for folder in folds if folder.number != FINAL],
        weights=weights_digest(folds),
        int8=int8,
        synthetic=run.record.synthetic,
        final=folds[0].number == FINAL,
    )


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantiser narrate their work, with advice meant for their authors."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _graph(networks: Sequence[Classifier]) -> onnx.ModelProto:
    size = networks[0].spec.size
    example = torch.zeros(2, size, size, 3, dtype=torch.uint8)
    module = Exportable(networks, example).eval()
    export = partial(
        torch.onnx.export,
        module,
        input_names=["frames"],
        output_names=list(module(example)),
        verbose=False,
    )
    try:
        try:
            program = export((example,), dynamic_shapes=({0: "batch"},))
        except torch.onnx.OnnxExporterError:  # `len(x)` in a network is enough to fix its batch
            program = export((example[:1],))
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise UserError(
            f"PyTorch cannot export {networks[0].spec.name} to ONNX: {cause}. A network's steps "
            "must not depend on the values of its input. The run folder still works with `predict`."
        ) from error
    assert program is not None
    graph = program.model_proto
    # These hold stack traces, and so the user's own folders.
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info, *graph.graph.initializer):
        del part.metadata_props[:]
    return graph


def _saved(graph: onnx.ModelProto, path: Path, properties: dict[str, str]) -> ExportedModel:
    onnx.helper.set_model_props(graph, properties)
    onnx.save(graph, path)
    return ExportedModel(path)


def _usual_frames(
    model: ExportedModel, frames: ExportFrames, field: FieldOfView
) -> UsualFrames | None:
    """They are masked as an exam's frames are, or the mask alone would make an exam unlike them."""
    masked = [model.like_training_frames(field.cut(frame)) for frame in frames.usual]
    embeddings = [shorten(outputs["embedding"]) for outputs in in_parallel(model, masked)]
    return UsualFrames.fit(np.array(embeddings), np.array(frames.usual_groups))
