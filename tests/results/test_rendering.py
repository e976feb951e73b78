import csv
import html
import io
import json
import re
import shutil
import subprocess

import pytest
from hypothesis import example, given, strategies
from markdown_it import MarkdownIt

from seldbench.results.comparison import compare
from seldbench.results.published import msdfnet_table, published_groups
from seldbench.results.rendering import render

HOSTILE = ["<script>", "=1+1", "a_b&c|d", r"[x](y) *z* \input{/etc/hostname} $%#~^--", "a;@SUM(1)"]
names = strategies.text(strategies.sampled_from("ab<>&|_*`[]()\\!#$~=+-@;,\"'{}"), min_size=1, max_size=12)


def hostile_examples(test):
    for name in HOSTILE:
        test = example(name=name)(test)
    return given(name=names)(test)


def groups_naming(record, name):
    return compare([record(name, description=name, data=record().data.model_copy(update={"name": name}))])


@pytest.mark.parametrize("style", ["html", "markdown"])
@hostile_examples
def test_a_page_shows_the_name_and_gains_no_element(record, style, name):
    def page(name):
        text = render(groups_naming(record, name), style)
        return text if style == "html" else MarkdownIt().enable(["table", "strikethrough"]).render(text)

    assert re.findall("<[^>]*>", page(name)) == re.findall("<[^>]*>", page("plain"))
    assert html.unescape(re.search("<td[^>]*>(.*?)</td>", page(name))[1]) == f"{name} [1]"


@hostile_examples
def test_no_cell_of_a_spreadsheet_is_a_formula(record, name):
    text = render(groups_naming(record, name), "csv")
    (row,) = csv.DictReader(io.StringIO(text))
    assert row["system"].replace("'", "") == name.replace("'", "")
    for separator in ",;":
        cells = [cell for line in csv.reader(io.StringIO(text), delimiter=separator) for cell in line]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]


@hostile_examples
def test_json_and_the_terminal_keep_the_name(record, name):
    groups = groups_naming(record, name)
    assert json.loads(render(groups, "json"))[0]["rows"][0]["system"] == name
    assert f"\n{name} [1]" in render(groups)


@pytest.mark.parametrize("style", ["table", "markdown", "latex", "csv", "json", "html"])
def test_control_characters_never_get_out(record, style):
    text = render(groups_naming(record, "a\x1b[2J\nb"), style)
    assert "\x1b" not in text
    assert "\nb" not in text


def test_latex_escapes_what_tex_would_act_on(record):
    text = render(compare([record("a_b&c|d"), record("<script>"), record(r"[\x{}%")]), "latex")
    expected = [r"a\_b\&c\textbar{}d & ", r"\textless{}script\textgreater{} & ", r"{[}\textbackslash{}x\{\}\% & "]
    assert all(f"\n{row}" in text for row in expected)


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_latex_compiles_to_the_names(record, tmp_path):
    groups = compare(record(name, (5 + seed, 7), seed=seed) for name in HOSTILE for seed in range(2))
    body = render([*groups, *published_groups(), msdfnet_table()], "latex")
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx,lmodern}\usepackage[T1]{fontenc}"
    (tmp_path / "a.tex").write_text(f"{preamble}\\begin{{document}}\n{body}\n\\end{{document}}", encoding="utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, check=True, capture_output=True)
    text = subprocess.run(["pdftotext", "-layout", "a.pdf", "-"], cwd=tmp_path, check=True, capture_output=True).stdout
    assert all(name.encode() in text for name in HOSTILE)


def test_csv_holds_the_figures_in_full(record):
    records = [record("a", (5, 6, 9)), record("b", (2, 6, 3))]
    first, second = csv.DictReader(io.StringIO(render(compare(records), "csv")))
    assert (first["rank"], float(first["SELD"]), first["trained_on"]) == ("1", records[0].metrics["SELD"], "3, 4, 5, 6")
    assert float(second["SELD_low"]) < float(second["SELD"]) < float(second["SELD_high"])
    assert second["significant"] == "False"
