import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crohnlab.data.identity import declared_id, find_id_candidates, same_ids
from crohnlab.data.patterns import PathPattern
from crohnlab.errors import UserError
from crohnlab.files.sheets import Sheet

ROWS = range(96)
PATIENTS = [row // 8 for row in ROWS]
LABELS = ["normal", "ulcers"] * 48


def table(name="{row}.png", **columns):
    images = [
        name.format(row=row, patient=row // 8, frame=row % 8, label=LABELS[row], half=row // 2)
        for row in ROWS
    ]
    return pd.DataFrame({"image": images, "label": LABELS, **columns}).astype(str)


@pytest.mark.parametrize(
    "name",
    [
        "{label}/P{patient}/{row}.png",
        "s{patient:03}/{label}/{frame}.png",
        "{label}/a{patient}f_{row}.jpg",
        "case_{patient}_{row}.jpg",
        "{label}_p{patient}_{row}.jpg",
        "P{patient:02}F{frame:04}.jpg",
        "{row:05}-pat{patient}.png",
        "exam {patient} ({frame}).png",
        "{patient}_{frame}",
    ],
)
def test_the_first_pattern_offered_reads_the_patients(name):
    cells = table(name)
    pattern = PathPattern.parse(find_id_candidates(cells)[0].pattern, "pattern")
    assert pd.factorize(pattern.extract(cells["image"])["patient"])[0].tolist() == PATIENTS


@pytest.mark.parametrize("column", ["Patient No", "case_id", "Study number", "x"])
def test_a_column_is_found_by_its_values(column):
    assert [candidate.column for candidate in find_id_candidates(table(**{column: PATIENTS}))] == [
        column
    ]


def test_what_is_no_id():
    rng = np.random.default_rng(0)
    names = [f"{uuid.UUID(bytes=rng.bytes(16), version=4)}.jpg" for _ in range(9600)]
    assert not find_id_candidates(pd.DataFrame({"image": names, "label": LABELS * 100}))
    for name in ("{row:05}.jpg", "{label}/img- ({half}).jpg", "images/{label}_{half}.png"):
        assert not find_id_candidates(table(name))
    harmless = table(
        sex=["f", "m", "m"] * 32,
        score=rng.random(96).round(1),
        split=["train", "val", "test"] * 32,
        serial=ROWS,
    )
    assert not find_id_candidates(harmless)


def test_a_patient_column_is_found_beside_declared_videos_and_a_site_is_not():
    cells = table(video=[row // 4 for row in ROWS], who=PATIENTS, site=[row // 32 for row in ROWS])
    assert [candidate.column for candidate in find_id_candidates(cells)] == ["who"]


def test_padding_and_case_make_no_second_patient_and_na_is_none():
    ids = pd.Series(["007", "7", "7", "7.0", "70", "P01", "p1", "P01", "NA"])
    assert same_ids(ids).tolist() == ["7", "7", "7", "7", "70", "P01", "P01", "P01", ""]
    with pytest.raises(UserError, match="patient 'NA' is no id"):
        declared_id(Sheet(Path("m.csv"), pd.DataFrame({"patient": ids})))


@pytest.mark.parametrize("text", ["*", "{patient", "{a}/{a}", "{patinet}/*", "{}/*"])
def test_a_malformed_pattern_is_refused(text):
    with pytest.raises(UserError, match="the pattern"):
        PathPattern.parse(text, "the pattern")
