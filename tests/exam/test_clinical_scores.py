import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crohnlab.exam.clinical_scores import ULCERS, VILLI, lewis


def villi(extent, pattern):
    return {"villi": {"extent": extent, "pattern": pattern}}


def ulcers(number, extent, size):
    return {"ulcers": {"number": number, "extent": extent, "size": size}}


def stenosis(number, ulcerated, traversed):
    return {"stenosis": {"number": number, "ulcerated": ulcerated, "traversed": traversed}}


def tertiles(*given):
    return {"tertiles": [*given, {}, {}, {}][:3]}


@pytest.fixture
def score(cli, tmp_path):
    def run(name, content, refused=False):
        path = tmp_path / "score.yaml"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return (cli.error if refused else cli)("score", name, path)

    return run


SMALL, OEDEMA = ulcers("single", "short", "small"), villi("whole", "diffuse")
FEW = ulcers("few", "long", "small")


@pytest.mark.parametrize(
    ("descriptors", "total", "category"),
    [
        ({}, 0, "normal"),
        (tertiles(villi("short", "patchy")), 112, "normal"),
        (tertiles(SMALL), 135, "mild"),
        (tertiles(SMALL, SMALL, SMALL), 135, "mild"),
        (tertiles(OEDEMA, {}, FEW), 450, "mild"),
        (tertiles(OEDEMA | FEW), 790, "moderate-severe"),
        (stenosis("single", False, True), 196, "mild"),
        (
            tertiles(villi("long", "patchy") | ulcers("multiple", "long", "medium"))
            | stenosis("single", True, True),
            3720,
            "moderate-severe",
        ),
        (
            tertiles(OEDEMA | ulcers("multiple", "whole", "large"))
            | stenosis("multiple", True, False),
            7840,
            "moderate-severe",
        ),
    ],
)
def test_lewis_worked_examples(score, descriptors, total, category):
    found = score("lewis", descriptors)
    assert (found["total"], found["category"]) == (total, category)
    assert found["arithmetic"][-1].endswith(f"= {total}")


def segments(*halves):
    names = ("inflammation", "extent", "stricture")
    return {
        half: dict(zip(names, grades, strict=True))
        for half, grades in zip(("proximal", "distal"), halves, strict=True)
    }


@pytest.mark.parametrize(
    ("proximal", "distal", "total"),
    [
        ((3, 1, 0), (0, 0, 0), 3),
        ((1, 2, 0), (4, 2, 1), 11),
        ((0, 0, 0), (0, 0, 3), 3),
        ((5, 3, 3), (5, 3, 3), 36),
    ],
)
def test_cecdai_worked_examples(score, proximal, distal, total):
    found = score("cecdai", segments(proximal, distal))
    assert (found["total"], found["category"]) == (total, None)


def test_a_file_as_typed(score):
    typed = (
        "Stenosis:\n  Number: Single\n  ulcerated: No\n  traversed: YES\nTertiles: [~, none, {}]"
    )
    assert score("lewis", typed)["total"] == 196
    assert score("cecdai", "Distal: {A: 4, B: 2, C: 1}")["total"] == 9


@pytest.mark.parametrize(
    ("name", "descriptors", "cause"),
    [
        ("lewis", "", "is empty"),
        ("lewis", {"tertiles": [SMALL]}, "list of three"),
        ("lewis", tertiles({"ulcer": SMALL["ulcers"]}), "Did you mean 'ulcers'"),
        ("lewis", tertiles({"ulcers": {"number": "few"}}), "no extent, size"),
        ("lewis", tertiles(ulcers("none", "long", "small")), "no number"),
        ("lewis", tertiles(villi("huge", "patchy")), "extent cannot be 'huge'"),
        ("lewis", stenosis("single", "maybe", True), "cannot be 'maybe'"),
        ("lewis", segments((1, 1, 0), (0, 0, 0)), "unknown key 'proximal'"),
        ("cecdai", segments((2, 0, 0), (0, 0, 0)), "inflammation 2 with extent 0"),
        ("cecdai", segments((0, 0, 0), (0, 2, 0)), "inflammation 0 with extent 2"),
        ("cecdai", segments((6, 1, 0), (0, 0, 0)), "Give 0 to 5"),
        ("cecdai", segments((1.5, 1, 0), (0, 0, 0)), "Give 0 to 5"),
    ],
)
def test_impossible_descriptors(score, name, descriptors, cause):
    message = score(name, descriptors, refused=True)
    assert cause in message and "score.yaml" in message


def items(weights):
    return st.fixed_dictionaries({key: st.sampled_from([*words]) for key, words in weights.items()})


@given(
    st.lists(
        st.fixed_dictionaries({}, optional={"villi": items(VILLI), "ulcers": items(ULCERS)}),
        min_size=3,
        max_size=3,
    )
)
def test_lewis_is_its_worst_tertile_alone(three):
    alone = [lewis(tertiles(one)).total for one in three]
    together = lewis(tertiles(*three))
    assert together.total == max(alone)
    assert together.worst_tertiles == [n + 1 for n in range(3) if alone[n] == max(alone)]
