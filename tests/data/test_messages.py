"""A refusal or a note gives the whole cause at once."""

import pandas as pd
import pytest

from crohnlab import api
from crohnlab.data.identity import find_id_candidates
from crohnlab.errors import UserError


def change_manifest(study, **columns):
    table = pd.read_csv(study / "manifest.csv")
    table.assign(**columns).to_csv(study / "manifest.csv", index=False)


def test_paths_from_another_computer_are_named_by_audit_and_counted_by_fit(own_study, tmp_path):
    change_manifest(own_study, image=lambda table: "D:\\CE\\" + table["image"])
    notes = api.audit("demo", f"data.root={own_study}")["notes"]
    assert any(f"not in {own_study}" in note and "D:/CE/" in note for note in notes)
    with pytest.raises(UserError, match=r"179 more rows.*its path from that folder"):
        api.fit("demo", f"data.root={own_study}", f"out={tmp_path / 'run'}")


def test_every_unknown_label_is_named_at_once(own_study):
    change_manifest(own_study, label=["Big", "Small", "Odd", *["N", "U>10", "AU"] * 59])
    with pytest.raises(UserError, match=r"'Big' is not.*Small, Odd.*'data\.map\.Big=CLASS'"):
        api.audit("demo", f"data.root={own_study}", tables_only=True)


def test_a_folder_is_not_called_a_missing_file(tmp_path):
    with pytest.raises(UserError, match="is a folder"):
        api.agreement(tmp_path)


def test_a_value_in_two_letter_cases_counts_once():
    sites = ["Lyon", "LYON", "Nantes", "Rennes"] * 3
    (site,) = find_id_candidates(pd.DataFrame({"image": list("abcdefghijkl"), "site": sites}))
    assert site.count == 3


def test_a_kappa_without_an_interval_says_why():
    answers = {"Ann": ["N", "AU", "N", "AU"], "Bo": ["N", "AU", "AU", "AU"]}
    table = pd.DataFrame({"image": list("abcd"), "patient": list("1122"), **answers})
    assert "needs at least five patients" in str(api.agreement(table))
