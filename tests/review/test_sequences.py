"""After any sequence of answers, undos, joins, revokes and exports, everything agrees.

`Model` restates the manual's rules with plain dictionaries, and shares no code with the app.
"""

import random

import pandas as pd
import pytest
from made_exams import make_exam

from crohnlab.errors import UserError
from crohnlab.review import Enrolment, Review, export_study, views
from crohnlab.review.changes import Step
from crohnlab.review.enrolment import enrol
from crohnlab.review.readers import NotAvailable

FRAMES, LABELS = 12, ["N", "N", "N", "E", "S", "inconclusive"]
PANEL = ["p", "q"]


class Model:
    def __init__(self):
        self.listed, self.blind, self.revoked = set(range(1, 11)), ["a", "b"], set()
        self.done = {name: [] for name in ["s", *self.blind, *PANEL]}  # (time, frames, label)
        self.undone = {name: [] for name in self.done}
        self.referred, self.shown, self.clock = set(), set(), 0

    def own(self, name):
        return {n: (time, label) for time, frames, label in self.done[name] for n in frames}

    def votes(self, frame):
        counts = [
            name
            for name in ["s", *self.blind]
            if name == "s" or frame in self.listed or (frame, name) in self.shown
        ]
        return {name: self.own(name)[frame][1] for name in counts if frame in self.own(name)}

    def settlement(self, frame):
        given = [(*self.own(name)[frame], name) for name in PANEL if frame in self.own(name)]
        return max(given)[1:] if given else None

    def awaited(self, frame):
        if frame in self.referred or frame not in self.listed:
            return set()
        return set(self.blind) - self.revoked - set(self.votes(frame))

    def is_disputed(self, frame):
        labels = set(self.votes(frame).values())
        return len(labels) > 1 or "inconclusive" in labels

    def queue(self):
        return [n for n in range(FRAMES) if self.is_disputed(n) and not self.awaited(n)]

    def show(self, frames):
        for frame in set(frames) & set(self.queue()):
            self.shown |= {(frame, name) for name in self.votes(frame)}
            self.referred.add(frame)

    def may_change(self, name, frames):
        return name not in self.revoked and frames and not {(n, name) for n in frames} & self.shown

    def answer(self, name, frames, label):
        asked = self.queue() if name in PANEL else self.listed if name != "s" else frames
        if not self.may_change(name, frames := [n for n in frames if n in asked]):
            return False
        self.show(frames if name in PANEL else [])
        self.clock += 1
        self.done[name].append((self.clock, frames, label))
        self.undone[name] = []
        return True

    def step(self, name, kind):
        source, target = (self.done, self.undone) if kind == "undo" else (self.undone, self.done)
        if not source[name] or not self.may_change(name, source[name][-1][1]):
            return False
        target[name].append(source[name].pop())
        return True

    def join(self, name):
        if name not in self.blind:
            if set(self.blind) - self.revoked:
                self.referred |= set(self.queue()) & self.listed
            self.blind.append(name)
            self.done[name], self.undone[name] = [], []


def is_acknowledged(change, *arguments):
    try:
        change(*arguments)
    except (UserError, NotAvailable):
        return False
    return True


def check_queues(review, model):
    readers = {reader.name: reader for reader in review.store.readers()}
    queue = views.queue(review, readers["p"], "discordant")
    assert queue.frames == model.queue()
    awaited = [model.awaited(frame) for frame in range(FRAMES)]
    assert (queue.waiting, set(queue.awaited)) == (sum(map(bool, awaited)), set().union(*awaited))
    with review.store.open() as records:
        for name, reader in readers.items():
            stored = {n: answer.most_severe for n, answer in records.answers(reader).items()}
            assert stored == {n: label for n, (_, label) in model.own(name).items()}


def check_export(review, model, study, cli):
    votes = {frame: model.votes(frame) for frame in range(FRAMES)}
    settled = {frame: model.settlement(frame) for frame in votes if model.settlement(frame)}
    export_study([review.exam], study)
    readings = pd.read_csv(study / "readings.csv", keep_default_na=False)
    expected = [(n, label, name) for n in votes for name, label in votes[n].items()]
    expected += [(frame, *settlement) for frame, settlement in settled.items()]
    assert sorted(map(tuple, readings[["frame", "label", "reader"]].to_numpy())) == sorted(expected)

    labels = pd.read_csv(study / "manifest.csv", keep_default_na=False, index_col="frame")["label"]
    for frame, label in labels.items():
        if frame in settled:
            assert label == settled[frame][0]
        elif not model.is_disputed(frame):
            assert {label} == set(votes[frame].values())
        else:
            assert (label == "") == bool(settled)

    compared = [n for n in votes if len(votes[n].keys() - {"s"}) >= 2]
    if compared:
        agreement = cli("agreement", study / "readings.csv")
        differing = {int(image.split("/")[-1][:6]) for image in agreement["discordant"]}
        doubted = {n for n in votes if set(votes[n].values()) == {"inconclusive"}}
        assert agreement["items"] == len(compared)
        assert model.queue() == sorted(n for n in differing | doubted if not model.awaited(n))


@pytest.mark.parametrize("seed", range(5))
def test_queues_export_and_agreement_agree_and_nothing_acknowledged_is_lost(seed, tmp_path, cli):
    rng, model, exam = random.Random(seed), Model(), make_exam(tmp_path / "exam", FRAMES)
    review = Review(exam)
    review.enrol({"annotate": ["s"], "blind": model.blind, "consensus": PANEL}, frames="1-10")
    review.answer(review.store.readers()[0], 0, 0, ["N"])
    model.answer("s", [0], "N")
    weights = {"answer": 16, "undo": 4, "redo": 3, "look": 2, "join": 1, "revoke": 0.4, "list": 1}
    for turn, move in enumerate(rng.choices(list(weights), list(weights.values()), k=120)):
        readers = {reader.name: reader for reader in review.store.readers()}
        name, first = rng.choice([*readers, *model.blind]), rng.randrange(FRAMES)
        if move == "answer":
            last, label = min(first + rng.choice([0, 0, 1, 4]), FRAMES - 1), rng.choice(LABELS)
            was_saved = is_acknowledged(review.answer, readers[name], first, last, [label])
            assert was_saved == model.answer(name, range(first, last + 1), label)
        elif move in ("undo", "redo") and (name, len(model.done[name])) != ("s", 1):
            assert is_acknowledged(review.change, readers[name], Step(move)) == model.step(
                name, move
            )
        elif move == "look":
            views.frame_view(review, readers["q"], first)
            model.show([first])
        elif move == "join":
            review.enrol({"blind": [name := rng.choice("abcd")]})
            model.join(name)
        elif move == "revoke" and name in model.blind:
            enrol([review], Enrolment(revoke=[name]))
            model.revoked.add(name)
        elif move == "list":
            model.listed = set(rng.sample(range(FRAMES), 9))
            review.enrol({}, frames=",".join(map(str, model.listed)))
        check_queues(review, model)
        if turn % 40 == 39:
            check_export(review := Review(exam), model, tmp_path / "study", cli)
