"""report.html: one file, with no script and no outside request."""

import base64
import hashlib
from importlib.metadata import version
from importlib.resources import files
from itertools import groupby
from operator import itemgetter

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cotaudit.claims import wording
from cotaudit.core.terminal_text import literal
from cotaudit.render.contents import Findings
from cotaudit.render.html.sections import (
    advice,
    agreement,
    assumptions,
    claims,
    curves,
    examples,
    exclusions,
    figures,
    hints,
    methods,
    null,
    stability,
    summary,
    training,
)
from cotaudit.render.layout import figure_columns

# In the page's order. Each has a HEADING, a `content` that is None where there is nothing to show, and a
# template of its own name.
_SECTIONS = (
    summary,
    training,
    stability,
    figures,
    hints,
    curves,
    null,
    claims,
    advice,
    exclusions,
    agreement,
    examples,
    methods,
    assumptions,
)


def report_html(findings: Findings) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else literal(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"figure": wording.figure, "span": wording.span, "figure_columns": figure_columns}
    environment.filters["runs"] = lambda rows: [(key, list(run)) for key, run in groupby(rows, itemgetter(0))]
    sections = [
        (section.__name__.rpartition(".")[2], section.HEADING, content)
        for section in _SECTIONS
        if (content := section.content(findings))
    ]
    style = (files(__package__) / "templates" / "style.css").read_text(encoding="utf-8")
    return environment.get_template("report.html").render(
        title=findings.title,
        status=findings.status,
        caveats=findings.caveats,
        sections=sections,
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        version=version("cotaudit"),
    )
