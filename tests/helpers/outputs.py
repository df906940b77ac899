"""Reading what a study gives: claims, documents, files and history."""

import json
from html.parser import HTMLParser

from support import cli

from cotaudit.claims.engine import compute_claims
from cotaudit.claims.loading import read_report, read_snapshot
from cotaudit.render.documents import write_documents
from cotaudit.store.transfer import stored_raters


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def drawn(study):
    return [item.subject for item in study.audits.queue("verbalization")]


def history(study):
    return [entry for chain in study.history.chains() for entry in study.history.chain(chain)]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def claims_json(folder):
    return json.loads(cli(folder, "claims", "--json").stdout)["claims"]


def find(claims, metric, **where):
    """The one claim with exactly these factors, apart from model and bank unless they are given."""
    if not isinstance(claims, list):
        claims = compute_claims(read_snapshot(claims))
    rows = [claim if isinstance(claim, dict) else claim.to_json() for claim in claims]
    unnamed = {"model", "bank"} - where.keys()
    (row,) = [
        row
        for row in rows
        if row["metric"] == metric and {name: v for name, v in row["where"].items() if name not in unnamed} == where
    ]
    return row


def claims_where(study, metric, **where):
    claims = study if isinstance(study, list) else compute_claims(read_snapshot(study))
    return [
        claim
        for claim in claims
        if claim.metric.name == metric and not claim.redundant and where.items() <= claim.where.items()
    ]


def broadest_claim(study, metric, **where):
    """The one that has these levels and pools most."""
    found = claims_where(study, metric, **where)
    (broadest,) = [claim for claim in found if len(claim.where) == min(len(each.where) for each in found)]
    return broadest


def documents(study, names=None):
    """The text of each document, by its file's name."""
    folder = study.folder / "documents"
    folder.mkdir(exist_ok=True)
    write_documents(read_report(study, names or {name: name for name in stored_raters(study.db)}), folder)
    return {path.name: path.read_bytes().decode() for path in folder.iterdir()}


class Page(HTMLParser):
    """A page's elements, and its text by section."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.sections, self._section = [], {}, "head"
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        self._section = dict(attrs)["id"] if tag == "section" else "top" if tag == "body" else self._section

    def handle_data(self, data):
        self.sections[self._section] = self.sections.get(self._section, "") + data
