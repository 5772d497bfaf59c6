"""What the two-way figures set against the normal class, and the words for it."""

from dataclasses import dataclass

from crohnlab.data.classes import LESION, Classes, crohn_name
from crohnlab.errors import listed


@dataclass(frozen=True)
class TwoWay:
    """The normal class, and the labels that count as positive against it.

    They are called lesions only if they are the Crohn classes or were named so. Other labels may
    be landmarks or poor views, so they keep their own names.
    """

    negative: str
    positive: tuple[str, ...]

    @staticmethod
    def of(classes: Classes) -> "TwoWay | None":
        """The two sides of these classes, or None if no class is known to be normal."""
        if classes.negative is None:
            return None
        return TwoWay(classes.negative, classes.others)

    @property
    def lesions(self) -> bool:
        """Whether every positive label is known to be a lesion."""
        return all(name.casefold() == LESION or crohn_name(name) for name in self.positive)

    @property
    def title(self) -> str:
        """A heading, such as "Lesion or normal" or "Normal against Pylorus, Ulcer"."""
        if self.lesions:
            return "Lesion or normal"
        return f"{self.negative} against {listed(self.positive, 20)}"

    @property
    def noun(self) -> str:
        """What a positive frame counts as, such as "a lesion", "bleeding" or "not Normal"."""
        if self.lesions:
            return "a lesion"
        return self.positive[0] if len(self.positive) == 1 else f"not {self.negative}"

    @property
    def plural(self) -> str:
        """The positive frames, as in "42% lesions" or "42% not Normal"."""
        return "lesions" if self.lesions else self.noun
