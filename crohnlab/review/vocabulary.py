"""The classes that readers choose from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from crohnlab.data.classes import CROHN_CLASSES, INCONCLUSIVE, Classes, crohn_name, infer_classes
from crohnlab.errors import UserError

FULL_NAMES = {
    "N": "Normal",
    "E": "Erythema",
    "O": "Oedema",
    "AU": "Aphthoid ulcer",
    "U3-10": "Ulcer, 3 to 10 mm",
    "U>10": "Ulcer over 10 mm",
    "S": "Stenosis",
    INCONCLUSIVE: "Inconclusive",
}
MAX_CLASSES, MAX_CLASS_NAME = 16, 40
SEPARATOR = ";"


@dataclass(frozen=True)
class Vocabulary:
    """A study's classes: the normal class, then the lesions from least to most severe."""

    names: tuple[str, ...] = CROHN_CLASSES

    @classmethod
    def declared(cls, typed: Sequence[str]) -> "Vocabulary":
        """The classes that a user gave, once they have been checked."""
        names = [" ".join(name.split()) for name in typed]
        if not 2 <= len(names) <= MAX_CLASSES:
            raise UserError(
                f"--classes needs the normal class, then 1 to {MAX_CLASSES - 1} others."
            )
        for name in names:
            if not 0 < len(name) <= MAX_CLASS_NAME or re.search(r"[;|]", name):
                raise UserError(
                    f"--classes '{name}': give 1 to {MAX_CLASS_NAME} characters, with no ; or |."
                )
            if Classes(()).find(name) == INCONCLUSIVE:
                raise UserError(f"--classes '{name}' means inconclusive, which readers always get.")
        if all(map(crohn_name, names)):
            names = [str(crohn_name(name)) for name in names]
        if (normal := infer_classes([], names).negative) not in (None, names[0]):
            raise UserError(f"--classes must start with the normal class. Put '{normal}' first.")
        return cls(tuple(names))

    @property
    def normal(self) -> str:
        """The class of a frame with no lesion."""
        return self.names[0]

    @property
    def classes(self) -> Classes:
        """The classes as the analyses of readings take them."""
        return Classes(self.names, self.normal, ordered=True)

    @property
    def titles(self) -> dict[str, str]:
        """Each possible answer's full name, in the order of the buttons."""
        full_names = FULL_NAMES if self.classes.is_crohn else {INCONCLUSIVE: "Inconclusive"}
        return {name: full_names.get(name, name) for name in (*self.names, INCONCLUSIVE)}

    def is_lesion(self, label: str) -> bool:
        """Whether a label is a class other than the normal one."""
        return label in self.names[1:]

    def spelled_out(self, labels: Sequence[str]) -> str:
        """An answer in full names."""
        return " + ".join(self.titles[label] for label in labels)

    def in_order(self, labels: Sequence[str]) -> list[str]:
        """A valid answer's labels from least to most severe. Any other answer is refused."""
        chosen = [label for label in self.titles if label in labels]
        if len(chosen) != len(labels):
            raise UserError("Choose among the study's classes, each at most once.")
        if len(chosen) > 1 and not all(map(self.is_lesion, chosen)):
            raise UserError("Normal and inconclusive cannot be combined with another class.")
        return chosen
