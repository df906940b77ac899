"""Text for widgets. Textual reads a plain string as markup, so nothing from a study is ever passed as one."""

from textual.content import Content
from textual.widget import Widget

from cotaudit.core.terminal_text import literal

MUTED = "$foreground-muted"
SEPARATOR = Content.styled(" · ", MUTED)


def plain(text: str, style: str = "") -> Content:
    return Content.styled(literal(text).expandtabs(4), style) if style else Content(literal(text).expandtabs(4))


def one_line(text: str, style: str = "") -> Content:
    return plain(" ".join(literal(text).split()), style)


def progress_bar(done: int, total: int, width: int) -> Content:
    filled = width * done // max(total, done, 1)
    return Content.assemble(("█" * filled, "$text-success"), ("░" * (width - filled), "$foreground-disabled"))


class Line(Widget):
    """One row, with a part at each end. Changing it repaints it without laying the screen out again."""

    ALLOW_SELECT = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._left = self._right = Content()

    def show(self, left: Content, right: Content | None = None) -> None:
        self._left, self._right = left, right or Content()
        self.refresh()

    def render(self) -> Content:
        right = self._right.truncate(self.size.width * 2 // 3, ellipsis=True) if self._right.plain else self._right
        room = max(self.size.width - right.cell_length - bool(right.plain), 1)
        left = self._left.truncate(room, ellipsis=True)
        return Content.assemble(left, " " * (self.size.width - left.cell_length - right.cell_length), right)
