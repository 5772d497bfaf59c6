"""Adding and revoking readers, and setting what they read. All is checked before any is changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from crohnlab.errors import UserError, check_range, listed, suggestion
from crohnlab.review.frame_choice import choose_frames
from crohnlab.review.pairing import Counterbalance
from crohnlab.review.readers import (
    ANNOTATE,
    ASSISTED,
    BLIND,
    PAIRED,
    ROLES,
    Reader,
    new_secret,
    tidy_name,
)
from crohnlab.review.rules import Rules
from crohnlab.review.store import Records, Settings
from crohnlab.review.vocabulary import Vocabulary

if TYPE_CHECKING:
    from crohnlab.review.session import Review

MAX_WASHOUT_DAYS = 3650
DEFAULT_READER = "reader"


@dataclass(frozen=True)
class Enrolment:
    """A change to who reads some exams, and how. Whatever it does not give stays as it is.

    Attributes:
        names: The people to add, by role.
        revoke: The people whose links end. Naming them again in `names` does not bring them back.
        restore: Revoked people who get a link again.
        frames: What is read blind: `all`, `selected`, `sample:N`, or numbers like `10-90,400`.
        classes: The normal class, then the others from least to most severe.
        washout_days: The least time between a paired reader's two readings of an exam.
    """

    names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    revoke: Sequence[str] = ()
    restore: Sequence[str] = ()
    frames: str | None = None
    classes: Sequence[str] | None = None
    washout_days: float | None = None

    @property
    def is_empty(self) -> bool:
        """Whether it would change nothing."""
        has_names = any([*self.names.values(), self.revoke, self.restore])
        settings = (self.frames, self.classes, self.washout_days)
        return not has_names and all(setting is None for setting in settings)


def enrol(reviews: Sequence["Review"], enrolment: Enrolment) -> list[str]:
    """Apply an enrolment to each exam. Gives notes for the user."""
    rosters = [review.store.readers() for review in reviews]
    everyone = [reader for roster in rosters for reader in roster]
    revoke = _known_names("--revoke", enrolment.revoke, everyone)
    restore = _known_names("--restore", enrolment.restore, everyone)
    wanted = _wanted(reviews, rosters, enrolment)
    if enrolment.is_empty and not wanted:
        return []
    settings = _settings(reviews, rosters, enrolment)
    lists = [
        None if enrolment.frames is None else choose_frames(enrolment.frames, r.content, r.store)
        for r in reviews
    ]
    revoked = ({r.name.casefold() for r in everyone if r.secret is None} | revoke) - restore
    links = _secrets(everyone, revoke, [*map(str.casefold, wanted), *restore])
    orders = Counterbalance(rosters)

    for place, review in enumerate(reviews):
        with review.store.change() as records:
            records.set_settings(settings[place])
            _revoke_and_restore(records, revoke, {key: links[key] for key in restore})
            for name, role in wanted.items():
                is_new = not any(reader.is_named(name) for reader in records.readers())
                if is_new and name.casefold() not in revoked:
                    modes = orders.order(place, name) if role == PAIRED else (role,)
                    _add(records, name, modes, links[name.casefold()])
            if (frames := lists[place]) is not None:
                records.set_blind_frames(frames)
    return [
        f"{name} was revoked, and gets no new link unless you add --restore."
        for name in wanted
        if name.casefold() in revoked - revoke
    ]


def _secrets(
    everyone: Sequence[Reader], revoke: set[str], joining: Sequence[str]
) -> dict[str, str]:
    """The secret for each of the `joining`. Whoever still has a link keeps it, in every exam."""
    kept: dict[str, str] = {}
    for reader in everyone:
        if reader.secret and (key := reader.name.casefold()) not in revoke:
            kept.setdefault(key, reader.secret)
    return {key: kept.get(key) or new_secret() for key in joining}


def _add(records: Records, name: str, modes: Sequence[str], secret: str) -> None:
    if BLIND in modes:
        Rules(records).before_a_reader_joins()
    for turn, mode in enumerate(modes, start=1):
        records.add_reader(name, mode, secret, turn)


def _revoke_and_restore(records: Records, revoke: set[str], restore: Mapping[str, str]) -> None:
    for reader in records.readers():
        key = reader.name.casefold()
        if key in restore:
            if reader.mode == BLIND and reader.secret is None:
                Rules(records).before_a_reader_joins()
            records.update_reader(reader, secret=restore[key])
        elif key in revoke:
            records.update_reader(reader, secret=None)


def _known_names(option: str, typed: Sequence[str], everyone: Sequence[Reader]) -> set[str]:
    known = {reader.name.casefold(): reader.name for reader in everyone}
    for name in map(tidy_name, typed):
        if name.casefold() not in known:
            hint = suggestion(name, known.values())
            raise UserError(f"{option}: no reader is named '{name}'. {hint}")
    return {tidy_name(name).casefold() for name in typed}


def _wanted(
    reviews: Sequence["Review"], rosters: Sequence[Sequence[Reader]], enrolment: Enrolment
) -> dict[str, str]:
    """The role of each name to add, spelled as it was first enrolled."""
    unscored = [review.exam.path for review in reviews if review.record.card is None]
    everyone = [reader for roster in rosters for reader in roster]
    if not everyone and not any(enrolment.names.values()):
        return {DEFAULT_READER: ANNOTATE if unscored else ASSISTED}
    wanted: dict[str, str] = {}
    for role, names in enrolment.names.items():
        if role not in ROLES:
            raise UserError(f"'{role}' is not a role. {suggestion(role, ROLES)}")
        if names and unscored and role in (ASSISTED, PAIRED):
            raise UserError(
                f"--{role} needs a model's scores, and there are none for {listed(unscored)}. Run "
                "`screen` first, or read without the model by --annotate."
            )
        for name in map(tidy_name, names):
            taken = [(reader.name, reader.role) for reader in everyone] + list(wanted.items())
            same = [pair for pair in taken if pair[0].casefold() == name.casefold()]
            # Whoever has seen the model or others' answers can no longer read blind.
            if other := next((earlier for _, earlier in same if earlier != role), None):
                raise UserError(
                    f"'{name}' is already enrolled as {other}, and a name can have only one role. "
                    f"Use another name for {role}."
                )
            wanted[same[0][0] if same else name] = role
    return wanted


def _settings(
    reviews: Sequence["Review"], rosters: Sequence[Sequence[Reader]], enrolment: Enrolment
) -> list[Settings]:
    """Each exam's settings to be. An exam that is new to a study takes the study's."""
    check_range("--washout", enrolment.washout_days, 0, MAX_WASHOUT_DAYS)
    stored = [review.store.settings() for review in reviews]
    study = next((own for own, roster in zip(stored, rosters, strict=True) if roster), None)
    settings = []
    for review, own, roster in zip(reviews, stored, rosters, strict=True):
        if study and not roster:
            own = replace(own, classes=study.classes, washout_days=study.washout_days)
        if enrolment.washout_days is not None:
            own = replace(own, washout_days=enrolment.washout_days)
        if enrolment.classes is not None:
            vocabulary = Vocabulary.declared(enrolment.classes)
            if vocabulary != own.vocabulary:
                _refuse_if_answered(review, own.vocabulary)
            own = replace(own, classes=vocabulary.names)
        settings.append(own)
    return settings


def _refuse_if_answered(review: "Review", vocabulary: Vocabulary) -> None:
    with review.store.open() as records:
        if records.rows("SELECT 1 FROM actions WHERE kind = 'answer' LIMIT 1"):
            raise UserError(
                f"{review.exam.path} has answers with the classes {listed(vocabulary.names, 16)}, "
                "so they can no longer change. Leave out --classes, or prepare the exam anew."
            )
