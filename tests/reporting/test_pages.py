from crohnlab import reporting
from crohnlab.reporting import Section, Table, as_latex, as_pdf, lines, number, write_html
from crohnlab.reporting.terms import spelled_out


def test_a_page_explains_only_the_terms_that_it_uses_and_keeps_text_as_text(tmp_path):
    table = Table("Test", ["Metric", "Value"], [["AUROC", number(0.9)]])
    terms = {"<b>": "A term of its own."}
    write_html(tmp_path / "page.html", "Pilot", [Section("All", [table])], "<i>", ["<u>"], terms)
    page = (tmp_path / "page.html").read_text()
    assert page.count("<dt>") == 2
    assert "<dt>AUROC</dt>" in page
    assert not any(tag in page for tag in ("<b>", "<i>", "<u>"))


def test_single_letters_are_spelled_out_only_among_the_crohn_classes():
    assert spelled_out(["N", "S"]) == ["N (normal)", "S (stenosis)"]
    assert spelled_out(["S", "M", "L"]) == ["S", "M", "L"]


def test_a_plot_gives_the_same_pdf_each_time_with_fonts_that_journals_take():
    first, second = (as_pdf(lines("Loss", {"a": ([0, 1], [1, 0])}, ("x", "y"))) for _ in range(2))
    assert first == second
    assert b"/Type3" not in first


def test_a_shrunk_latex_table_keeps_its_braces_balanced():
    latex = as_latex(Table("T", ["a_b"], [["50%"]]), shrink=True)
    assert latex.count("{") == latex.count("}")
    assert latex.index(r"\resizebox") < latex.index(r"\begin{tabular}")


def test_every_public_name_is_documented():
    assert all(getattr(reporting, name).__doc__ for name in reporting.__all__)
