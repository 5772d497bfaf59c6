"""An exported model, run by ONNX Runtime. docs/formats.md describes the file."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from crohnlab.data.similarity import dihedral
from crohnlab.errors import UserError
from crohnlab.exam.card import ModelCard
from crohnlab.exam.likeness import UsualFrames
from crohnlab.exam.operating import OperatingPoint
from crohnlab.exam.resizing import resize_quickly
from crohnlab.exam.runtime import open_session
from crohnlab.files.digests import digest, file_digest
from crohnlab.files.formats import FORMAT_VERSION, check_format
from crohnlab.files.images import load_image
from crohnlab.files.parallel import in_parallel
from crohnlab.files.plain import to_json, to_plain
from crohnlab.progress import progress
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.runs.predictions import unlabelled_table

METADATA_KEY = "crohnlab"


def weights_digest(folds: Sequence[FoldFolder]) -> str:
    """A fingerprint of these folds' trained networks."""
    return digest([file_digest(fold.model) for fold in folds])


def metadata(
    card: ModelCard,
    curve: Sequence[OperatingPoint] = (),
    usual_frames: UsualFrames | None = None,
    training_marks: Sequence[str] = (),
) -> dict[str, str]:
    """What an ONNX file must carry for `ExportedModel` to read it."""
    extras = {
        "operating_curve": curve,
        "usual_frames": usual_frames,
        "training_marks": training_marks,
    }
    return {METADATA_KEY: to_json({"format": FORMAT_VERSION, **to_plain(card), **extras})}


class ExportedModel:
    """The ONNX file that `export` wrote. It needs no torch.

    It takes one frame a call, on one thread. That is the fastest way to use several cores, and a
    frame's scores then never depend on its neighbours.

    Attributes:
        card: Its classes, size, decision rule and cross-validated figures.
        curve: What each threshold achieved in cross-validation. It may be empty.
        usual_frames: A summary of its training frames, to compare an exam with, or None.
        training_marks: The first digits of the checksum of each file that it learned from.
        device: Where it runs: `cpu`, `cuda`, `cuda:N` or `mps`.

    Example:
        >>> model = ExportedModel("model.onnx")
        >>> model(np.zeros((model.card.size, model.card.size, 3), np.uint8))["probabilities"].shape
        (7,)
    """

    def __init__(self, path: Path | str, device: str = "cpu") -> None:
        self.path = Path(path)
        content = self.path.read_bytes()
        try:
            self._session, self.device = open_session(content, device)
            saved = json.loads(self._session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        except UserError:
            raise
        except Exception as error:  # the runtime's errors have no common type
            raise UserError(
                f"{path} is damaged, or is not a model that crohnlab exported. Make one with "
                "`crohnlab export RUN --out FILE.onnx`."
            ) from error
        check_format(self.path, saved["format"])
        self.card, self.checksum = ModelCard.from_stored(saved), file_digest(self.path)
        self.curve = [*map(OperatingPoint.from_stored, saved.get("operating_curve", ()))]
        usual = saved.get("usual_frames")
        self.usual_frames = UsualFrames.from_stored(usual) if usual else None
        self.training_marks = frozenset(saved.get("training_marks", ()))
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, frame: np.ndarray) -> dict[str, np.ndarray]:
        """Each of the file's outputs by name, for a uint8 RGB frame (size, size, 3)."""
        outputs = self._session.run(None, {"frames": np.ascontiguousarray(frame[None])})
        return {name: output[0] for name, output in zip(self._outputs, outputs, strict=True)}

    def like_training_frames(self, view: np.ndarray) -> np.ndarray:
        """A cropped field of view, with the size and margins that the model learned on."""
        size = self.card.size
        left, top, right, bottom = (round(size * side) for side in self.card.field_box)
        frame = np.zeros((size, size, 3), np.uint8)
        if min(view.shape[:2]) >= 3 * size:  # halving first is quick, and loses little here
            view = cv2.resize(view, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        frame[top:bottom, left:right] = resize_quickly(view, right - left, bottom - top)
        return frame

    def predict(self, images: Mapping[str, Path], turned: bool = False) -> pd.DataFrame:
        """A row of probabilities for each named image, which is resized whole as in training.

        With `turned`, they are averaged over the image's eight turns and flips.
        """

        def score(path: Path) -> np.ndarray:
            planes = load_image(path, self.card.size).transpose(2, 0, 1)
            views = [
                dihedral(planes, turn).transpose(1, 2, 0) for turn in range(8 if turned else 1)
            ]
            return np.mean([self(view)["probabilities"] for view in views], axis=0, dtype=float)

        card, scored = self.card, in_parallel(score, images.values())
        scores = np.array([*progress(scored, "Predicting", len(images), unit="image")])
        return unlabelled_table([*images], scores, card.classes, card.negative, card.decision_rule)
