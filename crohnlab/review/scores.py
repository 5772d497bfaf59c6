"""A reader's clinical scores. A form is kept however far it is filled in."""

import json
from dataclasses import dataclass
from typing import Any

from crohnlab.errors import UserError
from crohnlab.exam.clinical_scores import SCORES, ClinicalScore
from crohnlab.review.readers import Reader
from crohnlab.review.store import SCORE, Records

TITLES = {"lewis": "Lewis score", "cecdai": "CECDAI"}


@dataclass(frozen=True)
class EnteredScore:
    """A form's descriptors, with their score if they are complete, or else what they lack."""

    descriptors: Any
    result: ClinicalScore | None = None
    problem: str | None = None


def entered_scores(records: Records, reader: Reader) -> dict[str, EnteredScore]:
    """The reader's forms, by the score's name. A score that was never given is absent."""
    scores = {}
    for name, text in records.by_name(reader, SCORE).items():
        descriptors = json.loads(text)
        try:
            scores[name] = EnteredScore(descriptors, SCORES[name](descriptors))
        except UserError as error:
            scores[name] = EnteredScore(descriptors, problem=str(error))
    return scores
