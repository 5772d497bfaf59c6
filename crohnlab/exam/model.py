"""An exported model, run by ONNX Runtime. docs/formats.md describes the file."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
import pandas as pd

from crohnlab.data.similarity import dihedral
from crohnlab.errors import UserError
from crohnlab.exam.card import ModelCard
from crohnlab.files.digests import digest
from crohnlab.files.formats import check_format
from crohnlab.files.images import checksum, load_image, resize_image
from crohnlab.files.parallel import in_parallel
from crohnlab.progress import progress
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.runs.predictions import unlabelled_table

METADATA_KEY = "crohnlab"


def weights_digest(folds: Sequence[FoldFolder]) -> str:
    return digest([checksum(fold.model) for fold in folds])


class ExportedModel:
    """Takes one frame a call on one thread: that is the fastest way to use several cores, and a
    frame's scores then never depend on its neighbours."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self.path, content = path, path.read_bytes()
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            saved = json.loads(self._session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        except Exception as error:  # the runtime's errors have no common type
            raise UserError(
                f"{path} is damaged, or is not a model that crohnlab exported. Make one with "
                "`crohnlab export RUN --out FILE.onnx`."
            ) from error
        check_format(path, saved["format"])
        self.card = ModelCard.from_stored(saved)
        self.checksum = checksum(path)
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, frame: np.ndarray) -> dict[str, Any]:
        """Each output, for a uint8 frame of the model's size."""
        outputs = self._session.run(None, {"frames": np.ascontiguousarray(frame[None])})
        return {name: output[0] for name, output in zip(self._outputs, outputs, strict=True)}

    def like_training_frames(self, view: np.ndarray) -> np.ndarray:
        """A cropped field of view, with the size and margins that the model learned on."""
        size = self.card.size
        left, top, right, bottom = (round(size * side) for side in self.card.field_box)
        frame = np.zeros((size, size, 3), np.uint8)
        if min(view.shape[:2]) >= 3 * size:  # halving first is quick, and loses little here
            view = cv2.resize(view, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        frame[top:bottom, left:right] = resize_image(view, right - left, bottom - top)
        return frame

    def predict(self, images: Mapping[str, Path], turned: bool = False) -> pd.DataFrame:
        """Of whole images, as in training; if `turned`, averaged over the eight turns and flips."""

        def score(path: Path) -> np.ndarray:
            planes = load_image(path, self.card.size).transpose(2, 0, 1)
            views = [
                dihedral(planes, turn).transpose(1, 2, 0) for turn in range(8 if turned else 1)
            ]
            return np.mean([self(view)["probabilities"] for view in views], axis=0, dtype=float)

        card, scores = self.card, in_parallel(score, images.values())
        found = np.array([*progress(scores, "Predicting", len(images), unit="image")])
        return unlabelled_table([*images], found, card.classes, card.negative, card.decision_rule)
