"""The study's rules, the history and enrolment, without a server."""

from collections import Counter

import pytest
from made_exams import make_exam

from crohnlab.errors import UserError
from crohnlab.review import Cohort, Enrolment, Review, consensus_lesions, views
from crohnlab.review.changes import Conclude, SetLandmark, Step
from crohnlab.review.enrolment import enrol
from crohnlab.review.readers import NotAvailable
from crohnlab.review.worklists import overview

UNDO, REDO = Step("undo"), Step("redo")


def answers(review, reader):
    return views.own_work(review, reader).answers


def discordant(review, panel):
    return views.queue(review, panel, "discordant")


def test_undo_restores_what_a_range_replaced_and_a_new_answer_ends_redo(review):
    (ana,) = review.enrol({"blind": ["Ana"]})
    review.answer(ana, 5, 5, ["S", "E"])
    assert "in place of 1 earlier" in review.answer(ana, 4, 6, ["N"]).message
    review.change(ana, UNDO)
    assert answers(review, ana) == [(5, 5, ["E", "S"])]
    review.change(ana, REDO)
    assert answers(review, ana) == [(4, 6, ["N"])]
    review.change(ana, UNDO)
    review.change(ana, SetLandmark("caecum", 50))
    with pytest.raises(UserError, match="nothing to redo"):
        review.change(ana, REDO)
    with pytest.raises(UserError, match="duodenum comes before"):
        review.change(ana, SetLandmark("duodenum", 60))


def test_a_late_reader_empties_no_queue_and_can_undo_until_shown(review):
    a, b, panel = review.enrol({"blind": ["a", "b"], "consensus": ["panel"]}, frames="1-3")
    review.answer(a, 1, 3, ["E"])
    review.answer(b, 1, 2, ["N"])
    views.frame_view(review, panel, 1)
    late = review.enrol({"blind": ["late"]})[-1]
    assert discordant(review, panel) == views.Queue([1, 2], 1, ["b", "late"])
    review.answer(late, 1, 1, ["S"])
    review.change(late, UNDO)
    with pytest.raises(UserError, match="shown in consensus"):
        review.change(b, UNDO)


def test_the_panel_has_one_settlement_for_each_frame(review):
    a, b, first, second = review.enrol({"blind": ["a", "b"], "consensus": ["p", "q"]}, frames="1")
    review.answer(a, 1, 1, ["E"])
    review.answer(b, 1, 1, ["N"])
    review.answer(first, 1, 1, ["O"], "swollen")
    assert answers(review, second) == [(1, 1, ["O"])]
    assert views.frame_view(review, second, 1).settled_by == views.Opinion("p", ["O"], "swollen")
    review.answer(second, 1, 1, ["S"])
    assert answers(review, first) == [(1, 1, ["S"])]
    review.change(second, UNDO)
    assert answers(review, first) == [(1, 1, ["O"])]


def test_a_revocation_lasts_until_it_is_restored(review, cli, tmp_path):
    a, b = review.enrol({"blind": ["a", "b"]})
    review.answer(b, 0, 0, ["N"])
    cli("review", review.exam.path, "--revoke", "A", "--export", tmp_path / "study")
    with pytest.raises(NotAvailable):
        review.answer(a, 0, 0, ["N"])
    cohort = Cohort([review.exam, make_exam(tmp_path / "later", 5)])
    assert "gets no new link" in enrol(cohort.reviews, Enrolment({"blind": ["a", "b"]}))[0]
    assert [link.reader for link in cohort.links()] == ["b"] and not cohort.holder(a.secret)
    assert cohort.reviews[1].store.readers()[0].secret == b.secret
    enrol(cohort.reviews, Enrolment(restore=["a"]))
    assert len(cohort.links()) == 2 and not cohort.holder(a.secret)


def test_the_overview_holds_only_the_exams_that_a_person_coordinates(tmp_path):
    cohort = Cohort([make_exam(tmp_path / name, 2) for name in ("own", "left", "other")])
    own, left, other = cohort.reviews
    enrol([own, left], Enrolment({"coordinator": ["chief"]}))
    left.enrol({"blind": ["b"]}, revoke=["chief"])
    chief, a = own.enrol({"blind": ["a"]})
    other.enrol({"blind": ["c"]})
    shown = overview(cohort, chief)
    assert [exam.folder for exam in shown.exams] == ["own"]
    assert [link.reader for link in shown.links] == ["chief", "a"]
    with pytest.raises(NotAvailable):
        overview(cohort, a)


def test_choosing_frames_and_classes(review, cli):
    selector, a = review.enrol({"annotate": ["s"], "blind": ["a"]}, frames="10-12, 40")
    assert sorted(views.queue(review, a, "shuffled").frames) == [10, 11, 12, 40]
    words = ["review", review.exam.path, "--port", 0]
    assert "only one role" in cli.error(*words, "--blind", "new", "--assisted", "A")
    assert "past the last frame" in cli.error(*words, "--blind", "new", "--frames", "1-100")
    assert "cannot be '1 2'" in cli.error(*words, "--frames", "1 2")
    assert "Put 'Normal' first" in cli.error(*words, "--classes", "Polyp", "Normal")
    assert "Did you mean" in cli.error(*words, "--revoke", "aa")
    assert review.store.readers() == [selector, a]
    enrol([review], Enrolment(classes=["Clean", "Polyp", "Bleeding"]))
    review.answer(selector, 7, 8, ["Bleeding", "Polyp"])
    with pytest.raises(UserError, match="study's classes"):
        review.answer(selector, 9, 9, ["E"])
    assert "can no longer change" in cli.error(*words, "--classes", "N", "E")
    review.enrol({}, frames="selected")
    assert sorted(views.queue(review, a, "shuffled").frames) == [7, 8]


def test_frames_that_could_not_be_read_get_no_answer(tmp_path):
    review = Review(make_exam(tmp_path / "exam", 10, findings=None, missing=[4]))
    (reader,) = review.enrol({})
    review.answer(reader, 0, 9, ["N"])
    assert (reader.mode, answers(review, reader)) == ("annotate", [(0, 3, ["N"]), (5, 9, ["N"])])


def test_orders_are_counterbalanced_also_when_readers_and_exams_are_added(tmp_path):
    reviews = [Review(make_exam(tmp_path / f"{n}", 2)) for n in range(7)]
    enrol(reviews[:3], Enrolment({"paired": ["a", "b", "c"]}))
    enrol(reviews, Enrolment({"paired": ["a", "b", "c", "d"]}))
    excess = Counter()
    for review in reviews:
        for reader in review.store.readers():
            for key in (review.code, reader.name) if reader.turn == 1 else ():
                excess[key] += 1 if reader.mode == "aided" else -1
    assert len(excess) == 11 and max(map(abs, excess.values())) <= 1


def test_the_consensus_is_a_reference_only_once_it_is_whole(tmp_path):
    sick, well = (Review(make_exam(tmp_path / name, 40)) for name in ("sick", "well"))
    a, b, panel, helped = sick.enrol({"blind": "ab", "consensus": "p", "assisted": "h"})
    (reader,) = well.enrol({"annotate": ["s"]})
    sick.answer(helped, 0, 39, ["S"])

    def refusal():
        with pytest.raises(UserError) as error:
            consensus_lesions([sick.exam, well.exam])
        return str(error.value)

    assert "not been read in full" in refusal()
    for one in (a, b):
        sick.answer(one, 0, 38 + (one == a), ["N"])
        sick.answer(one, 10, 12, ["E"])
    assert "wait for b" in refusal()
    sick.answer(b, 39, 39, ["N"])
    sick.answer(b, 13, 14, ["S"])
    assert "no consensus yet" in refusal()
    sick.answer(panel, 13, 14, ["S"])
    assert "well has not been read" in refusal()
    well.change(reader, Conclude("normal"))
    assert consensus_lesions([sick.exam, well.exam]).to_csv(index=False).split() == [
        *("exam,first_frame,last_frame,label", "sick,10,12,E", "sick,13,14,S", "well,,,N")
    ]
