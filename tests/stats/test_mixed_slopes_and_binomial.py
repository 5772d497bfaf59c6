import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize, special, stats

from crohnlab import api
from crohnlab.errors import UserError
from crohnlab.stats.mixed.design import build_design
from crohnlab.stats.mixed.formula import parse_formula
from crohnlab.stats.mixed.laplace import Laplace
from crohnlab.stats.mixed.model import fit_mixed

CASES = {
    "sleepstudy": "Reaction ~ Days + (Days|Subject)",
    "sleepstudy_uncorrelated": "Reaction ~ Days + (Days||Subject)",
    "simulated_epochs": "score ~ group * accuracy + (accuracy|observer) + (accuracy|image)",
    "cbpp": "cbind(incidence, size - incidence) ~ period + (1|herd)",
    "simulated_readers": "found ~ mode + (1|reader) + (1|reader:mode) + (1|exam) + (1|lesion)",
}
CROSSED = "~ x + mode + (x|reader) + (mode|exam) + (1|lesion)"


@pytest.fixture
def table():
    """Unbalanced: 8 readers see some of 30 lesions, which lie in 10 exams, in two modes."""
    rng = np.random.default_rng(1)
    reader, lesion, mode = np.indices((8, 30, 2)).reshape(3, -1)
    exam, x = np.sort(np.append(range(10), rng.integers(0, 10, 20)))[lesion], rng.normal(size=480)
    mean = 0.5 * mode + rng.normal(0, 0.7, 30)[lesion]
    for codes, values in ((reader, 1), (reader, x), (exam, 1), (exam, mode)):
        mean += rng.normal(0, 0.7, 10)[codes] * values
    columns = {"reader": reader, "exam": exam, "lesion": lesion, "x": x}
    return pd.DataFrame(
        {
            **columns,
            "mode": np.array(["alone", "with"])[mode],
            "score": mean + rng.normal(size=480),
            "found": rng.binomial(1, special.expit(mean)),
        }
    ).sample(frac=0.7, random_state=0)


def covariance_of_rows(model, table, matrices):
    """Z G Z', built row by row from the table and not from the engine's layout."""
    columns = {"(Intercept)": np.ones(len(table)), "x": table["x"]}
    columns["modewith"] = table["mode"] == "with"
    total = 0
    for term, matrix in zip(model.design.effects, matrices, strict=True):
        values = np.column_stack([columns[name] for name in term.names])
        levels = table[term.group].to_numpy()
        total = total + (values @ matrix @ values.T) * (levels[:, None] == levels)
    return total


@pytest.mark.parametrize("case", CASES)
def test_every_figure_equals_lme4s(cli, reference, case):
    expected = pd.read_csv(
        reference / "oracles/expected_slopes_and_binary.csv", index_col=["case", "term"]
    ).loc[case]
    family = "gaussian" if expected["df"].count() else "binomial"
    path = reference / f"oracles/{case.removesuffix('_uncorrelated')}.csv"
    result = cli("mixed", path, "--formula", CASES[case], "--family", family)
    ours = pd.DataFrame(result["fixed"]).set_index("term")
    for column in ("estimate", "se", "df", "p"):
        theirs = expected[column][: expected["se"].count()].dropna().to_dict()
        assert ours[column].dropna().to_dict() == pytest.approx(theirs, rel=1e-3)
    theirs = expected["estimate"]
    for start, figures in [
        ("var", result["variances"].values()),
        ("cov", [row["covariance"] for row in result["covariances"]]),
    ]:
        wanted = theirs[theirs.index.str.startswith(start)]
        assert sorted(figures) == pytest.approx(sorted(wanted), rel=1e-3)
    assert result["minus_2_log_likelihood"] == pytest.approx(
        theirs["minus_2_log_likelihood"], abs=1e-4
    )
    assert result["converged"] and not result["singular"]


@pytest.mark.parametrize("terms", [CROSSED, CROSSED.replace("|", "||")])
def test_a_linear_fit_is_the_maximum_of_the_textbook_likelihood(table, terms):
    model = fit_mixed(f"score {terms}", table)
    fitted, x, y = model.estimates, model.design.fixed, table["score"].to_numpy()

    def textbook(matrices):
        rows = covariance_of_rows(model, table, matrices)
        rows += fitted.residual_variance * np.eye(len(y))
        weighted = np.linalg.solve(rows, x)
        coefficients = np.linalg.solve(x.T @ weighted, y @ weighted)
        deviance = -2 * stats.multivariate_normal.logpdf(y, x @ coefficients, rows)
        return deviance + np.linalg.slogdet(x.T @ weighted / (2 * np.pi))[1], coefficients

    deviance, coefficients = textbook(fitted.random_covariances)
    assert fitted.minus_2_log_likelihood == pytest.approx(deviance, abs=1e-6)
    assert fitted.coefficients == pytest.approx(coefficients)
    rng = np.random.default_rng(0)
    moves = [rng.normal(0, 0.01, matrix.shape) for matrix in fitted.random_covariances]
    for sign in (1, -1):
        turns = [linalg.expm(sign * move) for move in moves]
        moved = [a @ m @ a.T for a, m in zip(turns, fitted.random_covariances, strict=True)]
        assert textbook(moved)[0] > deviance


def test_a_binomial_fit_has_the_textbook_laplace_likelihood(table):
    model = fit_mixed(f"found {CROSSED}", table, family="binomial")
    y, mean = table["found"].to_numpy(), model.design.fixed @ model.estimates.coefficients
    sizes, axes = np.linalg.eigh(
        covariance_of_rows(model, table, model.estimates.random_covariances)
    )
    root = axes[:, sizes > 1e-9] * np.sqrt(sizes[sizes > 1e-9])
    effects = np.zeros(root.shape[1])
    for _ in range(20):
        p = special.expit(mean + root @ effects)
        curvature = (root.T * p * (1 - p)) @ root + np.eye(len(effects))
        effects += np.linalg.solve(curvature, (y - p) @ root - effects)
    deviance = -2 * stats.bernoulli.logpmf(y, p).sum() + effects @ effects
    assert model.estimates.converged
    assert model.estimates.minus_2_log_likelihood == pytest.approx(
        deviance + np.linalg.slogdet(curvature)[1], abs=1e-6
    )


def test_the_binomial_gradient_is_that_of_the_deviance(table):
    objective = Laplace(
        build_design(parse_formula(f"found {CROSSED}"), table, "binomial")
    ).deviance_and_gradient
    point = np.random.default_rng(0).normal(size=10)
    numerical = optimize.approx_fprime(point, lambda point: objective(point)[0], 1e-6)
    assert objective(point)[1] == pytest.approx(numerical, abs=2e-3)


@pytest.mark.parametrize("outcome", ["score", "found"])
def test_a_slopes_units_and_origin_change_no_test(table, outcome):
    family = "binomial" if outcome == "found" else None
    before, after = (
        fit_mixed(f"{outcome} {CROSSED}", rows, family=family)
        for rows in (table, table.assign(x=1000 * table["x"] + 2e5))
    )
    assert after.fixed["x"].p == pytest.approx(before.fixed["x"].p, rel=1e-3)
    assert 1e6 * after.variances["x|reader"] == pytest.approx(
        before.variances["x|reader"], rel=1e-3
    )


def test_slopes_that_do_not_vary_give_a_singular_fit():
    reader, x = np.divmod(np.arange(40), 4)
    noise = np.array([1, -1, -1, 1])[x] * np.sqrt(reader + 1)  # which no line can follow
    table = pd.DataFrame({"reader": reader, "x": x / 2, "score": 3 * reader + x + noise})
    model = fit_mixed("score ~ x + (x|reader)", table)
    assert model.singular and model.estimates.converged
    assert model.variances["x|reader"] == pytest.approx(0, abs=1e-8)


def test_counts_and_words_give_the_fit_of_zeros_and_ones(table, tmp_path):
    terms = "~ mode + (1|reader) + (1|exam)"
    expected = api.mixed(table, f"found {terms}", "binomial")
    counts = table.groupby(["reader", "exam", "mode"])["found"].agg(["sum", "size"]).reset_index()
    table.assign(found=np.where(table["found"], "Yes", "no")).to_csv(tmp_path / "t.csv")
    for result in (
        api.mixed(counts, f"cbind(sum, size - sum) {terms}"),
        api.mixed(table, f"cbind(found, 1 - found) {terms}"),
        api.mixed(table.astype({"found": bool}), f"found {terms}", "binomial"),
        api.mixed(tmp_path / "t.csv", f"found {terms}", "binomial"),
    ):
        assert result["contrasts"][0]["odds_ratio"] == pytest.approx(
            expected["contrasts"][0]["odds_ratio"], rel=1e-3
        )
    alone, assisted = (row["probability"]["value"] for row in expected["means"])
    assert expected["fixed"][1]["odds_ratio"]["value"] == pytest.approx(
        assisted / (1 - assisted) / (alone / (1 - alone))
    )
    assert "Odds ratio" in str(expected)


def test_an_outcome_of_two_values_makes_the_user_choose(cli, table, tmp_path):
    table.assign(coded=table["found"] + 1).to_csv(tmp_path / "t.csv", index=False)
    for outcome in ("found", "coded"):
        command = ["mixed", tmp_path / "t.csv", "--formula", f"{outcome} ~ mode + (1|reader)"]
        assert "--family binomial" in cli.error(*command)
        assert cli(*command, "--family", "gaussian")["family"] == "gaussian"
    assert "coded holds 2" in cli.error(*command, "--family", "binomial")


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("cbind(found, found - 1) ~ 1 + (1|reader)", {}, "gives -1 failures"),
        ("cbind(x, found) ~ 1 + (1|reader)", {}, "must be whole"),
        ("cbind(1, 2) ~ 1 + (1|reader)", {}, "names no column"),
        ("cbind(found, 1 - found) ~ 1 + (1|reader)", {"family": "gaussian"}, "is a binomial"),
        ("score ~ 1 + (1|reader)", {"family": "poisson"}, "no family 'poisson'"),
        ("score ~ x + (x|reader)", {"engine": "statsmodels"}, "only random intercepts"),
        ("always ~ x + mode + (1|reader)", {"family": "binomial"}, "perfectly by modewith, as"),
        ("positive ~ x + (1|reader)", {"family": "binomial"}, "predicted perfectly"),
        ("found ~ 1 + (1|reader:lesion:mode)", {"family": "binomial"}, "one row per level"),
    ],
)
def test_an_outcome_that_cannot_be_fitted_is_explained(table, formula, options, expected):
    table["always"] = table["found"].mask(table["mode"] == "with", 1)
    table["positive"] = table["x"] > 0
    with pytest.raises(UserError, match=expected):
        fit_mixed(formula, table, **options)
