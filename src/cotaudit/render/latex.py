"""Claims as booktabs tables, in ASCII that pdflatex sets. They do not float, so any number fits one column or two."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from cotaudit.claims.report import Report
from cotaudit.render.layout import figure_columns
from cotaudit.render.side_by_side import paper_tables
from cotaudit.render.tables import NO_CLAIMS, Table

_SIGNS = {
    **{sign: f"\\{sign}" for sign in "_%&#{}$"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after \\, they would be read as its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"{\ttfamily\char34}",
    "`": r"\`{}",
    "–": r"\textendash{}",
    "—": r"\textemdash{}",
    "’": "'{}",
    "−": r"\ensuremath{-}",
    "×": r"\ensuremath{\times}",
    "†": r"\ensuremath{^\dagger}",
    "‡": r"\ensuremath{^\ddagger}",
    **{letter: f"\\{name}{{}}" for letter, name in zip("ßøØæÆłŁ", ("ss", "o", "O", "ae", "AE", "l", "L"), strict=True)},
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_LIGATURE = re.compile(r"([-',])(?=\1)")
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")
_CODE_WIDTH = 7  # of a character that is shown by its code


def tex(text: str) -> str:
    """For a paragraph, in which a long word may break."""
    return " ".join(r"\allowbreak{}".join(tex_lines(word, 24)) for word in text.split())


def tex_lines(text: str, width: int) -> list[str]:
    """Lines of about `width` characters. A word is broken only where it alone is too long."""
    lines = []
    for paragraph in _MINUS.sub("−", unicodedata.normalize("NFC", text)).split("\n"):
        line, used = "", 0
        for piece, size in _pieces(paragraph, width):
            if used and used + size > width + 1:
                lines.append(line)
                line, used = "", 0
            line, used = line + piece, used + size
        lines.append(line)
    return [_LIGATURE.sub(r"\1{}", line.strip()) for line in lines]


def _pieces(text: str, width: int) -> Iterator[tuple[str, int]]:
    for word in text.split():
        characters = [*map(_character, word), (" ", 1)]
        size = sum(size for _, size in characters)
        yield from characters if size > width + 1 else [("".join(piece for piece, _ in characters), size)]


def _character(character: str) -> tuple[str, int]:
    if character in _SIGNS:
        return _SIGNS[character], 1
    if "!" <= character <= "~":
        return character, 1
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}", 1
    return f"\\cotauditchar{{{ord(character):04X}}}", _CODE_WIDTH


_HEAD = r"""% Claims tables from cotaudit. In the preamble: \usepackage{booktabs,graphicx}. In the text: \input{claims}.
% To use one table, copy it together with these three commands.
%
% A character that pdflatex lacks is shown by its code. With LuaLaTeX or XeLaTeX and a font that has it,
% put \newcommand{\cotauditchar}[1]{\symbol{"#1}} in the preamble.
\providecommand{\cotauditchar}[1]{{[}U+#1{]}}
\providecommand{\cotauditnote}[1]{{\footnotesize\raggedright\noindent#1\par}}
% Takes a caption and a tabular, which it shrinks only if it would not fit.
\providecommand{\cotaudittable}[2]{\par\penalty0\addvspace{\bigskipamount}\noindent
  \begin{minipage}{\linewidth}\expandafter\def\csname @captype\endcsname{table}\centering#1\par\smallskip
  \sbox0{\footnotesize#2}%
  \ifdim\wd0>\linewidth\sbox0{\footnotesize\setlength{\tabcolsep}{3pt}#2}\fi
  \ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi
  \ifdim\dimexpr\ht0+\dp0\relax>.85\textheight\sbox0{\resizebox*{!}{.85\textheight}{\usebox0}}\fi
  \usebox0\end{minipage}\par\nopagebreak\smallskip}"""
_CELL_WIDTH = 22
_HEADING_WIDTH = 10
_LINES_PER_PART = 40


def claims_latex(report: Report) -> str:
    blocks = [_HEAD, *map(_note, report.caveats if report.claims else [NO_CLAIMS])]
    used: Counter[str] = Counter()
    for table in paper_tables(report):
        name = table.claims[0].metric.name if table.claims else re.sub(":[^,]*", "", table.title)
        label = "-".join(re.findall("[a-z0-9]+", name.lower()))
        used[label] += 1
        blocks.append("\n".join(_table(table, f"{label}-{used[label]}" if used[label] > 1 else label)))
    return "\n\n".join(blocks) + "\n"


def _note(text: str) -> str:
    return f"\\cotauditnote{{{tex(text)}}}"


def _table(table: Table, label: str) -> Iterator[str]:
    sides = ["r" if figures else "l" for figures in figure_columns(table)]
    head = _row([_heading(heading) for heading in table.headings], sides, "b")
    caption = f"\\caption{{{tex(table.title)}}}\\label{{tab:cotaudit-{label}}}"
    for part in _parts(table):
        yield f"\\cotaudittable{{{caption}}}{{%"
        yield from (f"\\begin{{tabular}}{{@{{}}{''.join(sides)}@{{}}}}", r"\toprule", head, r"\midrule")
        yield from (_row(row, sides, "t") for row in part)
        yield from (r"\bottomrule", r"\end{tabular}}")
        caption = r"\tablename~\thetable, continued"
    yield from map(_note, table.notes)


def _heading(text: str) -> list[str]:
    longest = max(map(len, text.split()), default=0)
    return tex_lines(text, min(max(_HEADING_WIDTH, longest), _CELL_WIDTH))


def _parts(table: Table) -> Iterator[list[list[list[str]]]]:
    """The rows, as the lines of each cell, in parts that fit a page."""
    part: list[list[list[str]]] = []
    height = 0
    for row in table.rows:
        cells = [tex_lines(cell, _CELL_WIDTH) for cell in row]
        lines = max(map(len, cells))
        if part and height + lines > _LINES_PER_PART:
            yield part
            part, height = [], 0
        part.append(cells)
        height += lines
    yield part


def _row(cells: list[list[str]], sides: list[str], anchor: str) -> str:
    def stacked(lines: list[str], side: str) -> str:
        body = r"\\".join(lines)
        return body if len(lines) == 1 else f"\\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{body}\\end{{tabular}}"

    return " & ".join(map(stacked, cells, sides)) + r" \\"
