import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crohnlab.exam.findings import FrameCalls, merge_findings, worth_labelling

ERYTHEMA, STENOSIS = 1, 6


def merged(scores, lesions, embeddings=None, same_scene=lambda *_: True, by_severity=True):
    scores = np.asarray(scores, float)
    if embeddings is None:
        embeddings = np.random.default_rng(0).normal(size=(len(scores), 64))
    lesions = np.broadcast_to(lesions, scores.shape)
    calls = FrameCalls(
        np.arange(len(scores)), scores, scores > 0.5, lesions, embeddings, by_severity
    )
    return [rows.tolist() for rows in merge_findings(calls, same_scene)]


@given(st.integers(0, 10_000), st.integers(1, 400), st.floats(0.1, 1), st.booleans())
def test_each_flagged_frame_is_in_one_finding_whose_peak_is_no_milder(seed, count, top, ordered):
    rng = np.random.default_rng(seed)
    scores, lesions = top * rng.random(count), rng.integers(1, 7, count)
    embeddings = rng.normal(size=(count, 2))
    findings = merged(scores, lesions, embeddings, lambda a, b: (a + b) % 2, ordered)
    assert sorted(row for rows in findings for row in rows) == [*np.flatnonzero(scores > 0.5)]
    peaks = [rows[scores[rows].argmax()] for rows in findings]
    assert [*scores[peaks]] == sorted(scores[peaks], reverse=True)
    for rows, peak in zip(findings, peaks, strict=True):
        assert lesions[rows].max() == lesions[peak]
        assert ordered or lesions[rows].min() == lesions[peak]


@pytest.mark.parametrize("frames", [1, 4])
def test_a_stenosis_straight_after_an_erythema_is_a_finding_of_its_own(frames):
    scores, lesions = [0.99] * 6 + [0.8] * frames, [ERYTHEMA] * 6 + [STENOSIS] * frames
    assert merged(scores, lesions) == [[*range(6)], [*range(6, 6 + frames)]]


def test_a_milder_class_is_a_finding_unless_it_only_flickers():
    assert merged([0.8, 0.99, 0.8], [ERYTHEMA, STENOSIS, ERYTHEMA]) == [[0, 1, 2]]
    assert merged([0.99, 0.8, 0.8, 0.8], [STENOSIS, *[ERYTHEMA] * 3]) == [[0], [1, 2, 3]]


def test_a_lesion_seen_again_is_one_finding_and_another_is_not():
    embeddings, scores = np.random.default_rng(0).normal(size=(3000, 64)), np.zeros(3000)
    scores[[100, 101, 103, 300, 400, 500, 2000]] = [0.9, 0.8, 0.8, 0.7, 0.6, 0.58, 0.55]
    embeddings[[300, 400, 500, 2000]] = embeddings[100]
    lesions = np.where(np.arange(3000) == 500, STENOSIS, ERYTHEMA)
    findings = merged(scores, lesions, embeddings, lambda *rows: 400 not in rows)
    assert findings == [[100, 101, 103, 300], [400], [500], [2000]]


def test_frames_worth_labelling_are_uncertain_and_unalike():
    embeddings = np.random.default_rng(0).normal(size=(500, 64))
    lesion = np.full(500, 0.001)
    lesion[:20], lesion[[50, 60]], embeddings[:20] = 0.5, 0.3, embeddings[0]
    chosen = worth_labelling(np.column_stack([1 - lesion, lesion]), embeddings)
    assert set(chosen[:3]) == {0, 50, 60} and len(set(chosen)) == len(chosen)
