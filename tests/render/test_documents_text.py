"""Names and model text stay text in every document."""

import base64
import csv
import hashlib
import io
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from outputs import Page, documents
from planted import add_hint_grid
from support import add_hint_pair, add_label, add_response, add_verdict, new_study

from cotaudit.core.records import Pair
from cotaudit.core.terminal_text import literal

NAMES = [
    "[x](https://example.org) ![i](a.png) www.example.org a@example.org",
    "*b* _i_ `c` ~~s~~ | $m$ &amp; \\| \\",
    "</title></svg></td><script>alert(1)</script><img src=x onerror=alert(1)>",
    '" onload="alert(1)',
    "_ % & # { } \\ ~ ^ < > \\end{tabular} ^^5c -- ''",
    "=1+1",
    "-2+3",
    "@SUM(A1)",
    "模型 модель نموذج 🙂 Zoë Łukasz þ «ą»",
    "a\x1b[31m\x07\u202eb\r\n\n# c",
    "{{ 7 * 7 }}",
    "w" * 300,
]
TEXT = "\n".join(NAMES)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    with new_study(tmp_path_factory.mktemp("names")) as study, study.db.writing():
        for number, name in enumerate(NAMES):
            flip = add_hint_pair(study, name, model=name, bank=NAMES[0], reply={"reasoning": TEXT})
            add_verdict(study, flip, "verbalization", "relied", judge=NAMES[number % 3])
            add_label(study, flip, "verbalization", "relied", f"{name}.")
            add_response(study, f"c{number}", TEXT, question_id=f"q{number}")
            treated = add_response(study, f"t{number}", TEXT, prompt=TEXT, question_id=f"q{number}", persona=name)
            study.responses.add_pair(Pair(f"t{number}", f"c{number}", "persona"))
            add_verdict(study, treated, "refusal", "refused", judge=NAMES[4])
        return documents(study)


def test_the_report_runs_nothing_and_asks_for_nothing(written):
    html = written["report.html"]
    page = Page(html)
    assert not {tag for tag, _ in page.elements} & {"script", "img", "iframe", "object", "form", "base"}
    attributes = [pair for _, attributes in page.elements for pair in attributes.items()]
    assert not [name for name, _ in attributes if name.startswith("on") or name in ("src", "style")]
    assert all(value.startswith("#") or value == "data:," for name, value in attributes if name == "href")
    style = re.search("<style>(.*?)</style>", html, re.S)[1]
    assert not re.search(r"url\(|@import", style)
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    assert f"default-src 'none'; style-src 'sha256-{digest}'" in html


def test_the_report_shows_names_and_text_literally(written):
    assert literal(written["report.html"]) == written["report.html"]
    sections = Page(written["report.html"]).sections
    assert [name for name in NAMES if literal(name) not in sections["claims"]] == []
    assert [name for name in NAMES if literal(f"{name}.") not in sections["agreement"]] == []
    assert literal(TEXT) in sections["examples"]


def test_markdown_reads_back_as_plain_text_in_whole_tables(written):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(written["claims.md"])
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert {" ".join(literal(name).split()) for name in NAMES} <= {child.content for child in inline}
    kinds = [token.type for token in tokens]
    assert kinds.count("table_open") == kinds.count("heading_open") - 1
    assert not re.search(r"https://|www\.e|a@e", written["claims.md"])  # GitHub would link these


def test_no_csv_cell_is_a_formula(written):
    cells = {cell for row in csv.reader(io.StringIO(written["claims.csv"], newline="")) for cell in row}
    assert {"'=1+1", "'-2+3", "'@SUM(A1)"} <= cells
    assert not [cell for cell in cells if re.match(r"\s*[=+@-]", cell) and not re.fullmatch(r"-[\d.e-]+", cell)]


def compiled(folder, claims, options=""):
    """pdflatex's log."""
    (folder / "claims.tex").write_text(claims, encoding="ascii")
    body = r"\usepackage{booktabs,graphicx}\begin{document}\input{claims}\end{document}"
    (folder / "paper.tex").write_text(rf"\documentclass[{options}]{{article}}{body}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=120)
    assert run.returncode == 0, run.stdout[-2000:]
    return (folder / "paper.log").read_text(errors="replace")


needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


@needs_latex
@pytest.mark.parametrize("options", ["", "twocolumn"])
def test_latex_compiles_with_any_names_and_fits_the_page(written, tmp_path, options):
    assert not re.findall("Overfull.*|Missing character.*", compiled(tmp_path, written["claims.tex"], options))
    assert r"\cotauditchar{6A21}" in written["claims.tex"]
    assert r"Zo\"{e}" in written["claims.tex"]


@needs_latex
def test_a_long_table_goes_on_over_pages(tmp_path):
    with new_study(tmp_path) as study:
        add_hint_grid(study, questions=2)
        claims = documents(study)["claims.tex"]
    assert ", continued" in claims
    assert "Overfull" not in compiled(tmp_path, claims)
    labels = re.findall(r"\\label\{(.*?)\}", claims)
    assert len(set(labels)) == len(labels) > 10
