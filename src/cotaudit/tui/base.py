"""What the app's screens share."""

from typing import TYPE_CHECKING, cast

from textual.content import Content
from textual.screen import Screen

from cotaudit.review.blindness import Desk
from cotaudit.tui.text import SEPARATOR, Line, one_line

if TYPE_CHECKING:
    from cotaudit.tui.app import ReviewApp


class StudyScreen(Screen[None]):
    """Its bindings, with their tooltips, also make its help and its part of the command palette."""

    HELP = ""  # a few sentences above the keys

    @property
    def review_app(self) -> "ReviewApp":
        return cast("ReviewApp", self.app)

    @property
    def desk(self) -> Desk:
        """The study, the reviewer, the rubric in use, and `blindness`."""
        return self.review_app.desk

    def set_header(self, title: str, *details: Content) -> None:
        """Fills the `Line(id="header")` that a screen yields first."""
        left = SEPARATOR.join([one_line(title, "bold $text-primary"), *details])
        right = SEPARATOR.join([one_line(self.desk.rubric.name), one_line(f"as {self.desk.rater}", "bold")])
        self.query_one("#header", Line).show(left, right)
