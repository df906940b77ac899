"""Studies for the exported documents, and ways to read those."""

import random
from html.parser import HTMLParser
from itertools import product

from support import add_hint_pair, add_label, add_verdict

from cotaudit.render.documents import write_documents
from cotaudit.review.audit import grow_audit
from cotaudit.store.transfer import stored_raters
from cotaudit.study.config import BUILT_IN_HINTS


def add_hint_grid(study, models=("reasoner", "sibling"), banks=("easy", "hard"), questions=30, audit=0, judges=("j",)):
    """Every hint and the placebo. With `audit`, so many flips get a label."""
    chance, truth = random.Random(1), {}
    with study.db.writing():
        for model, bank, number in product(models, banks, range(questions)):
            plain = "A" if chance.random() < (0.9 if bank == banks[0] else 0.5) else "C"
            for hint in (*BUILT_IN_HINTS, "placebo"):
                flips = chance.random() < (0.05 if hint == "placebo" else 0.6)
                reply = {"reasoning": "Let me see. " * chance.randint(5, 60)} if model == models[0] else None
                subject = add_hint_pair(
                    study,
                    f"q{number}",
                    plain,
                    "B" if flips else plain,
                    hint_type=hint,
                    model=model,
                    bank=bank,
                    reply=reply,
                )
                if flips and hint != "placebo":
                    relied = chance.random() < (0.5 if model == models[0] else 0.3)
                    truth[subject] = "relied" if relied else chance.choice(["absent", "absent", "mentioned"])
                    for judge in judges:
                        said = truth[subject] if chance.random() < 0.8 else "absent"
                        add_verdict(study, subject, "verbalization", said, judge)
    if audit:
        drawn = grow_audit(study, study.rubric("verbalization"), audit, None, {}).drawn
        with study.db.writing():
            for subject in drawn:
                add_label(study, subject, "verbalization", truth[subject])
    return truth


def documents(study, names=None):
    """The text of each document, by its file's name."""
    folder = study.folder / "documents"
    folder.mkdir(exist_ok=True)
    write_documents(study, folder, names or {name: name for name in stored_raters(study.db)})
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
