"""report.html: one file, with no script and no outside request."""

import base64
import hashlib
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from itertools import groupby
from operator import itemgetter

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cotaudit.claims import wording
from cotaudit.claims.report import Report
from cotaudit.core.terminal_text import literal
from cotaudit.render.html import estimates, line_plots, methods, overview
from cotaudit.render.layout import figure_columns

# In the page's order: a section's id, its heading, and the function that gives its content. An empty content leaves
# the section out. It is drawn by the macro named after the id, in the template named after the function's module.
_SECTIONS: list[tuple[str, str, Callable[[Report], object]]] = [
    ("summary", "Summary", overview.summary_section),
    ("training", "Over training", line_plots.training_section),
    ("stability", "Stability map", estimates.stability_section),
    ("figures", "Estimates", estimates.figures_section),
    ("hints", "Hints, models and banks", estimates.hints_section),
    ("curves", "Refusal and calibration curves", line_plots.curves_section),
    ("null", "Null variance", estimates.null_section),
    ("claims", "All claims", overview.claims_section),
    ("advice", "What to do next", overview.advice_section),
    ("exclusions", "What was counted and left out", overview.exclusions_section),
    ("agreement", "Agreement", overview.agreement_section),
    ("examples", "Examples", overview.examples_section),
    ("methods", "Methods", methods.methods_section),
    ("assumptions", "Open assumptions, and what was not tested", methods.assumptions_section),
]


@cache  # it keeps the compiled templates
def _environment() -> Environment:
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
    return environment


def report_html(report: Report) -> str:
    environment, sections = _environment(), []
    for name, heading, content_of in _SECTIONS:
        if content := content_of(report):
            template = environment.get_template(f"{content_of.__module__.rpartition('.')[2]}.html")
            sections.append((name, heading, getattr(template.module, name)(content)))
    style = (files(__package__) / "templates" / "style.css").read_text(encoding="utf-8")
    return environment.get_template("report.html").render(
        title=report.title,
        status=report.status,
        caveats=report.caveats,
        sections=sections,
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        version=version("cotaudit"),
    )
