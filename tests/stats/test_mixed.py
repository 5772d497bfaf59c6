import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from crohnlab import api
from crohnlab.errors import UserError
from crohnlab.stats.mixed.formula import RandomTerm, parse_formula
from crohnlab.stats.mixed.model import fit_mixed

THESIS = "~ group * label + (1|observer) + (1|image)"
CASES = {
    "osie_peers_nss": ("osie/expected_scores.csv", f"peers_nss {THESIS}"),
    "osie_peers_nss_strict": (
        "osie/expected_scores.csv",
        f"peers_nss {THESIS} + (1|observer:label) + (1|image:group)",
    ),
    "penicillin": ("oracles/penicillin.csv", "diameter ~ 1 + (1|plate) + (1|sample)"),
    "simulated_study": ("oracles/simulated_study.csv", f"score {THESIS}"),
    "simulated_singular": ("oracles/simulated_singular.csv", f"score {THESIS}"),
}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    observer, image = np.divmod(np.arange(160), 20)
    age = rng.normal(50, 10, 160)
    score = (
        rng.normal(size=8)[observer] + rng.normal(size=20)[image] + rng.normal(size=160) + age / 20
    )
    columns = {
        "group": np.array(["a", "B"])[observer % 2],
        "label": np.array(["none", "x", "y"])[image % 3],
    }
    return pd.DataFrame(
        {"score": score, "observer": observer, "image": image, "age": age, **columns}
    )


@pytest.mark.parametrize("case", CASES)
def test_every_figure_equals_lmertest(cli, reference, case):
    expected = pd.read_csv(
        reference / "oracles/expected_mixed_models.csv", index_col=["case", "term"]
    ).loc[case]
    found = cli("mixed", reference / CASES[case][0], "--formula", CASES[case][1])
    assert len(found["fixed"]) == expected["se"].count()
    for row in found["fixed"]:
        assert [row["estimate"], row["se"]] == pytest.approx(
            expected.loc[row["term"], ["estimate", "se"]].tolist(), rel=1e-3
        )
        assert row["df"] == pytest.approx(expected.loc[row["term"], "df"], rel=1e-2)
    for name, variance in found["variances"].items():
        assert variance == pytest.approx(
            expected.loc[f"var({name.replace('residual', 'Residual')})", "estimate"],
            rel=1e-2,
            abs=1e-9,
        )
    assert found["converged"]
    assert found["singular"] == (case == "simulated_singular")


def test_statsmodels_agrees_on_unbalanced_data(table):
    rows = table.sample(frac=0.8, random_state=0)
    ours, theirs = (
        fit_mixed(f"score {THESIS} + age", rows, engine) for engine in ("reml", "statsmodels")
    )
    assert ours.estimates.coefficients == pytest.approx(theirs.estimates.coefficients, abs=1e-3)
    assert ours.variances == pytest.approx(theirs.variances, rel=1e-2)
    assert ours.estimates.minus_2_log_likelihood == pytest.approx(
        theirs.estimates.minus_2_log_likelihood, abs=1e-3
    )


def test_a_balanced_contrast_is_the_t_test_on_the_observers_means(table):
    means = table.groupby(["group", "observer"])["score"].mean()
    expected = stats.ttest_ind(means["B"], means["a"])
    found = api.mixed(table, "score ~ group + (1|observer) + (1|image)")
    assert [found["contrasts"][0][key] for key in ("t", "df", "p")] == pytest.approx(
        [expected.statistic, 6, expected.pvalue], rel=1e-3
    )
    assert found["means"][0]["estimate"] == pytest.approx(means["a"].mean())


@given(st.floats(-1e6, 1e6), st.sampled_from([1e-6, 1, 1e6]))
def test_units_do_not_change_a_test(table, offset, scale):
    formula = f"score {THESIS} + (1|image:group)"
    before, after = (
        api.mixed(one, formula)["fixed"][1]
        for one in (table, table.assign(score=(table["score"] + offset) * scale))
    )
    assert [after["t"], after["df"]] == pytest.approx([before["t"], before["df"]], rel=1e-3)


def test_a_saved_table_with_gaps(cli, table, tmp_path):
    table.loc[3, "score"] = np.nan
    table.rename(columns=str.upper).to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    found = cli(
        "mixed",
        tmp_path / "t.csv",
        "--formula",
        f"score {THESIS} + age",
        "--means",
        "group",
        "--by",
        "label",
    )
    assert (found["n"], found["dropped"]) == (159, 1)
    assert [row["term"] for row in found["fixed"]] == [
        "(Intercept)",
        "groupB",
        "labelx",
        "labely",
        "age",
        "groupB:labelx",
        "groupB:labely",
    ]
    assert found["contrasts"][0]["at"] == {"label": "none"}
    assert found["contrasts"][0]["estimate"] == pytest.approx(found["fixed"][1]["estimate"])


def test_formulas_expand_as_in_r():
    formula = parse_formula("`my y` ~ (a + factor(b)) * c - 1 + (1 | s/t)")
    assert formula.fixed == (("a",), ("b",), ("c",), ("a", "c"), ("b", "c"))
    assert (formula.response, formula.random, formula.factors) == (
        "my y",
        (RandomTerm(("s",)), RandomTerm(("s", "t"))),
        {"b"},
    )


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("score ~ __import__('os') + (1|image)", "are not run"),
        ("score ~ group + (group|observer)", "never changes within one observer"),
        ("score ~ group + (1|image) + (age|image)", "Two random terms let .Intercept. vary"),
        ("score ~ group + (0|image)", "neither an intercept nor a slope"),
        ("score ~ group * (1|image)", "expected before"),
        ("score ~ group + age|image", "by itself in brackets"),
        ("score ~ score + (1|image)", "on both sides"),
        ("score ~ grup + (1|image)", "no column named grup. Did you mean 'group'"),
        ("label ~ group + (1|observer)", "must hold numbers, and holds 'none'"),
        ("score ~ group", "no random intercept"),
        ("score ~ group + (1|observer:image)", "one row per level"),
        ("score ~ group + factor(observer) + (1|image)", "cannot tell apart"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_explained(table, formula, expected):
    with pytest.raises(UserError, match=expected):
        fit_mixed(formula, table)


@given(st.text("ab01~+-*:/()|, `", max_size=25))
def test_any_text_parses_or_is_refused(text):
    try:
        assert parse_formula(f"y ~ {text}").random
    except UserError as error:
        assert "Cannot use the formula" in str(error)


def test_numbered_groups_are_not_fitted_as_a_slope(cli, table, tmp_path):
    table["group"] = table["observer"] % 3 + 1
    table.to_csv(tmp_path / "t.csv", index=False)

    def command(term):
        return "mixed", tmp_path / "t.csv", "--formula", f"score ~ {term} + (1|observer)"

    assert "factor(group)" in cli.error(*command("group"))
    for term, names in [("factor(group)", ["group2", "group3"]), ("numeric(group)", ["group"])]:
        result = cli(*command(term))
        assert ([row["term"] for row in result["fixed"][1:]], result["notes"]) == (names, [])


def test_other_columns_that_may_be_codes_are_named(table):
    table["mode"] = 10 * (table["image"] % 3)
    formula = "score ~ mode + (1|observer)"
    assert "holds only 0, 10, 20" in api.mixed(table, formula)["notes"][0]
    with pytest.warns(UserWarning, match=r"factor\(mode\)"):
        fit_mixed(formula, table)


@pytest.mark.parametrize("word", ["NA", "n/a", "NaN", "#N/A", ""])
def test_a_word_for_missing_is_no_level(table, tmp_path, word):
    formula = "score ~ label + (1|observer)"
    gaps = table.astype({"observer": str})
    gaps.loc[:9, "label"] = gaps.loc[10:11, "observer"] = word
    gaps.to_csv(tmp_path / "t.csv", index=False)
    for source in (gaps, tmp_path / "t.csv"):
        result = api.mixed(source, formula)
        assert result["fixed"] == api.mixed(table[12:], formula)["fixed"]
        assert result["notes"] == [
            "12 rows with a missing value are left out: label in 10, observer in 2."
        ]


def test_a_data_frame_keeps_the_meaning_of_its_types(table):
    typed = table.assign(
        site=pd.Categorical(table["image"] % 3, categories=[2, 0, 1, 9]),
        expert=table["group"] == "a",
        age=table["age"].astype(object),
        observer=table["observer"].astype("Int64").mask(table.index == 0),
    )
    model = fit_mixed("score ~ site + expert + age + (1|observer)", typed)
    names = ["(Intercept)", "site0", "site1", "expertTrue", "age"]
    assert (model.coefficients.index.tolist(), model.design.dropped) == (names, 1)
    assert model.difference({"site": "1"}, {"site": "2"}).p == pytest.approx(model.fixed["site1"].p)
    with pytest.raises(UserError, match="site has no level '9'"):
        model.mean({"site": "9"})
