"""`data.map`, which sends a label to a class, to `normal`, to `lesion` or to `skip`."""

from collections.abc import Collection, Mapping

from crohnlab.data.classes import LESION, crohn_name, is_doubt, is_normal, spelling_key
from crohnlab.errors import UserError, suggestion

SKIP, NORMAL_TARGET, EVERY_OTHER = "skip", "normal", "*"


class LabelMap:
    """Translates the labels that occur in a data set, whatever their case and spacing.

    Example:
        >>> labels = ["Healthy", "Pylorus", "Ulcer", "Polyp"]
        >>> label_map = LabelMap({"pylorus": "normal", "Ulcer": "lesion", "*": "skip"}, labels)
        >>> [label_map.translate(label) for label in labels]
        ['Healthy', 'Healthy', 'lesion', 'skip']
    """

    def __init__(
        self, entries: Mapping[str, str], labels: Collection[str], negative: str | None = None
    ) -> None:
        """Refuse an entry that none of `labels` matches. `negative` names the normal class."""
        present = {_key(label) for label in labels}
        for label, target in entries.items():
            if label != EVERY_OTHER and _key(label) not in present:
                raise UserError(f"The data has no '{label}' to map. {suggestion(label, labels)}")
            if not target:
                raise UserError(f"The map sends '{label}' nowhere. Give a class, or {SKIP}.")
        self._targets = {_key(label): target for label, target in entries.items()}
        unmapped = [label for label in labels if _key(label) not in self._targets]
        self.normal = negative or next(filter(is_normal, unmapped), NORMAL_TARGET)

    def names(self, label: str) -> bool:
        """Whether the user has said what becomes of this label."""
        return _key(label) in self._targets or EVERY_OTHER in self._targets

    def translate(self, label: str) -> str:
        """The label's target, with `normal` as the data spells it, or else the label itself."""
        target = self._targets.get(_key(label))
        if target is None and _key(label) != _key(self.normal) and not is_doubt(label):
            target = self._targets.get(EVERY_OTHER)
        if target is None:
            return label
        return {NORMAL_TARGET: self.normal, LESION: LESION, SKIP: SKIP}.get(target.lower(), target)


def _key(label: str) -> str:
    return spelling_key(crohn_name(label) or label)
