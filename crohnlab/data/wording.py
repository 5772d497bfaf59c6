"""How a refusal spells the setting that answers it, which differs between `fit` and `evaluate`."""

from dataclasses import dataclass

from crohnlab.data.identity import IdRemedies


@dataclass(frozen=True)
class Wording:
    """Templates for `str.format`. The defaults are the settings of `fit` and `audit`."""

    column: str = "'data.columns.{role}={name}'"
    labels: str = "'data.labels={name}'"
    manifest: str = "'data.manifest={}'"
    pattern: str = "'data.pattern={}'"
    no_ids: str = "data.ids=none"
    some_ids: str = "data.ids=some"
    map: str = "'data.map.{label}={target}'"

    @property
    def id_remedies(self) -> IdRemedies:
        """The three answers to the question of which frames come from one patient."""
        return IdRemedies(self.column.format(role="patient", name="{}"), self.pattern, self.no_ids)

    @property
    def pattern_name(self) -> str:
        """The pattern's setting without a value, such as `data.pattern`."""
        return self.pattern.format("").strip("'= ")


SETTINGS = Wording()
