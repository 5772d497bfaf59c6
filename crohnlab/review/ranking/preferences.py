"""Which saliency method the readers prefer."""

from dataclasses import dataclass, replace
from itertools import combinations

import pandas as pd

from crohnlab.errors import UserError, counted
from crohnlab.reporting.document import Block, Notes, Rows, Table, number, p_value, percent
from crohnlab.review.inference import estimate_term
from crohnlab.stats.estimate import Difference
from crohnlab.stats.mixed.design import INTERCEPT
from crohnlab.stats.significance import holm

ALPHA = 0.05


@dataclass(frozen=True)
class MethodRank:
    """A method's mean rank, where 1 is the best, and how often it was ranked first alone."""

    method: str
    mean_rank: float
    first_share: float


@dataclass(frozen=True)
class MethodPair:
    """By how many ranks `better` leads `worse`, and in what share of rankings it is ahead."""

    better: str
    worse: str
    lead: Difference
    ahead_share: float


@dataclass(frozen=True)
class Preferences:
    """The methods from best to worst. `preferred` is the one that leads all others, if any does."""

    readers: int
    frames: int
    methods: list[MethodRank]
    pairs: list[MethodPair]
    preferred: str | None
    notes: list[str]

    def blocks(self) -> list[Block]:
        """The result in a sentence and two tables."""
        verdict = f"They prefer {self.preferred} to every other method."
        if not self.preferred:
            verdict = "No method is shown to be preferred to all others."
        ranks: Rows = [
            [m.method, number(m.mean_rank, ".2f"), percent(m.first_share)] for m in self.methods
        ]
        pairs: Rows = [
            [
                f"{pair.better} over {pair.worse}",
                percent(pair.ahead_share),
                number(pair.lead, ".2f"),
                p_value(pair.lead.p_holm),
            ]
            for pair in self.pairs
        ]
        return [
            f"{counted(self.readers, 'reader')} ranked the maps of "
            f"{counted(self.frames, 'frame')}. {verdict}",
            Notes(self.notes),
            Table("Methods", ["Method", "Mean rank", "First, %"], ranks, "Rank 1 is the best."),
            Table(
                "Pairs",
                ["Pair", "Ahead, %", "Lead in ranks (95% interval)", "p (Holm)"],
                pairs,
                "The intervals allow for other readers and other frames.",
            ),
        ]


def preferences(rankings: pd.DataFrame) -> Preferences:
    """Compare methods, from a table with the columns `reader`, `image`, `method` and `rank`."""
    ranks = rankings.pivot(index=["reader", "image"], columns="method", values="rank")
    best_first = ranks.mean().sort_values(kind="stable")
    readers, frames = rankings["reader"].nunique(), rankings["image"].nunique()
    notes: list[str] = []
    if min(readers, frames) < 2:
        notes.append("An interval needs at least two readers and two frames.")
    pairs = []
    for better, worse in combinations(best_first.index, 2):
        leads = (ranks[worse] - ranks[better]).rename("lead")
        lead = Difference(leads.mean())
        if min(readers, frames) >= 2:
            try:
                lead = _tested(leads)
            except UserError as error:
                notes.append(f"{better} over {worse} has no test. {error}")
        pairs.append(MethodPair(better, worse, lead, (leads > 0).mean()))
    corrected = zip(pairs, holm([pair.lead.p for pair in pairs]), strict=True)
    pairs = [replace(pair, lead=replace(pair.lead, p_holm=p)) for pair, p in corrected]
    best = str(best_first.index[0])
    leads_all = all(pair.lead.p_holm < ALPHA for pair in pairs if pair.better == best)
    methods = [
        MethodRank(str(method), mean, (ranks[method] == 1).mean())
        for method, mean in best_first.items()
    ]
    return Preferences(readers, frames, methods, pairs, best if leads_all else None, notes)


def _tested(leads: pd.Series) -> Difference:
    if leads.nunique() == 1:
        raise UserError("Every ranking gives the same lead, so there is no spread to test it by.")
    table = leads.rename_axis(["reader", "case"]).reset_index()
    return estimate_term("lead ~ 1 + (1|reader) + (1|case)", table, INTERCEPT)
