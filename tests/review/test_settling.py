"""What several people's labels of one item come to."""

import pytest

from cotaudit.review.settling import Labels
from cotaudit.study.entries import Entry
from cotaudit.study.records import Subject


def labels(blind, later="", **fields):
    """One letter a reviewer. In `later`, what each said after a reveal; a dot is no label."""

    def entries(values):
        return {str(n): Entry("label", Subject("r"), str(n), value=v) for n, v in enumerate(values) if v != "."}

    return Labels(entries(blind) | entries(later), entries(blind), **fields)


@pytest.mark.parametrize(
    ("blind", "later", "for_the_audit", "latest"),
    [
        ("", "", None, None),
        ("yy", "", 1, 1),
        ("yyn", "", 2 / 3, 2 / 3),
        ("yn", ".y", 0.5, 1),
        ("n", "y", 0, 1),
        ("", "y", None, 1),
    ],
)
def test_an_open_item_counts_as_its_share_of_yes_votes(blind, later, for_the_audit, latest):
    given = labels(blind, later)
    assert (given.yes_share({"y"}), given.yes_share({"y"}, blind=False)) == (for_the_audit, latest)
