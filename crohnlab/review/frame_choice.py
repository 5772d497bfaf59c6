"""What `--frames` chooses for blind reading."""

import re

import numpy as np

from crohnlab.errors import UserError
from crohnlab.review.content import ExamContent
from crohnlab.review.readers import ANNOTATE
from crohnlab.review.store import ReadingStore

SAMPLE_SEED = 0


def choose_frames(typed: str, content: ExamContent, store: ReadingStore) -> list[int]:
    """The chosen frames in order. For `all` it gives none, as the store keeps that choice."""
    text = re.sub(r"\s*([-,:])\s*", r"\1", typed.strip().lower())  # "10 20" must not become 1020
    exam = content.folder.path
    if text == "all":
        return []
    if text == "selected":
        with store.open() as records:
            annotators = [reader for reader in records.readers() if reader.mode == ANNOTATE]
            chosen = sorted({frame for reader in annotators for frame in records.answers(reader)})
    elif sample := re.fullmatch(r"sample:(\d+)", text):
        order = np.random.default_rng(SAMPLE_SEED).permutation(content.numbers)
        chosen = sorted(order[: int(sample[1])].tolist())
    elif re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*", text):
        ends = [[int(end) for end in part.split("-")] for part in text.split(",")]
        if max(map(max, ends)) > content.numbers[-1]:
            raise UserError(
                f"--frames {text} goes past the last frame of {exam}, {content.numbers[-1]}."
            )
        chosen = content.within((min(pair), max(pair)) for pair in ends)
    else:
        raise UserError(
            f"--frames cannot be '{text}'. Give all, selected, sample:N, or numbers like 10-90,400."
        )
    if not chosen:
        raise UserError(f"--frames {text} chooses no frame of {exam}. Choose others.")
    return chosen
