"""An exam's readings as the study counts them, and the label that they give each frame."""

from dataclasses import dataclass

import pandas as pd

from crohnlab.data.readers.label_versions import label_versions
from crohnlab.data.readers.readings import CONSENSUS as CONSENSUS_PHASE
from crohnlab.data.readers.readings import INDEPENDENT, SELECTOR, parse_readings
from crohnlab.files.sheets import IN_MEMORY, Sheet
from crohnlab.review.readers import ANNOTATE, ASSISTED, BLIND, CONSENSUS, Reader
from crohnlab.review.rules import Rules
from crohnlab.review.store import Answer

# Paired readings have no phase: they are what a reader study measures, and never give a label.
PHASES = {ANNOTATE: SELECTOR, BLIND: INDEPENDENT, ASSISTED: INDEPENDENT, CONSENSUS: CONSENSUS_PHASE}


@dataclass(frozen=True)
class FrameLabel:
    """A frame's label, which is empty until its consensus, and the phase that it comes from."""

    label: str
    source: str


def counted_readings(rules: Rules) -> list[tuple[Reader, int, Answer]]:
    """The reader, the frame and the answer of each reading that enters the study."""
    return [
        (reader, frame, answer)
        for reader in rules.readers
        if reader.mode in PHASES
        for frame, answer in rules.counted(reader).items()
    ]


def frame_labels(rules: Rules) -> dict[int, FrameLabel]:
    """Each answered frame's label in the latest phase that has one, by the rules of `labels`.

    An assisted reading counts only for a frame with no other. Once this exam's consensus has
    begun, a disputed frame has no label until it is settled.
    """
    labels: dict[int, FrameLabel] = {}
    for assisted in (True, False):
        rows = [
            (str(frame), reader.name, answer.most_severe, str(PHASES[reader.mode]))
            for reader, frame, answer in counted_readings(rules)
            if (reader.mode == ASSISTED) == assisted
        ]
        if not rows:
            continue
        cells = pd.DataFrame(rows, columns=["image", "reader", "label", "phase"])
        vocabulary = rules.records.settings().vocabulary
        readings = parse_readings(Sheet(IN_MEMORY, cells), vocabulary.names, vocabulary.normal)
        versions = label_versions(readings)
        for phase in sorted(versions.filter(regex=r"^phase\d$")):
            source = ASSISTED if assisted else phase
            given = versions[phase][versions[phase] != ""]
            labels |= {int(frame): FrameLabel(label, source) for frame, label in given.items()}
    if rules.settlements:
        unsettled = rules.disputed - rules.settlements.keys()
        labels |= dict.fromkeys(unsettled, FrameLabel("", f"phase{CONSENSUS_PHASE}"))
    return dict(sorted(labels.items()))
