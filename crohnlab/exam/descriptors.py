"""A clinical score from a reader's descriptors, given as a file or as a dictionary."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crohnlab.config.yaml_text import read_yaml
from crohnlab.errors import UserError
from crohnlab.exam.clinical_scores import SCORES
from crohnlab.files.plain import to_plain
from crohnlab.reporting.document import Block, Notes


def score_descriptors(name: str, source: Path | Mapping[str, Any]) -> tuple[object, list[Block]]:
    """The score `lewis` or `cecdai`, and its arithmetic and total to show."""
    score = _score_file(name, source) if isinstance(source, Path) else SCORES[name](source)
    parts = to_plain(score)
    category = f", {parts['category']}" if parts["category"] else ""
    return score, [Notes(parts["arithmetic"]), f"Score: {parts['total']}{category}."]


def _score_file(name: str, path: Path) -> object:
    if not path.read_bytes().strip():
        raise UserError(f"{path} is empty. For an exam with no finding, write {{}} in it.")
    descriptors = read_yaml(path)
    try:
        return SCORES[name](descriptors)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
