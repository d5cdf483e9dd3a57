"""Points painted by hand."""

from pathlib import Path
from typing import Any

from nblab import atomic
from nblab.data import Data
from nblab.data.file_source import read
from nblab.data.paintings import CLASSES, COLUMNS, FILE_NAME, painting_file
from nblab.ui.core import theme
from nblab.ui.core.uploads import FOLDER, unused_path

MOST_POINTS = 5_000


class Painting:
    """Points as `[x, y, class number]`, with x and y from 0 to 1, and the file that keeps them."""

    def __init__(self) -> None:
        self.points: list[Any] = []
        self.path: Path | None = None

    @classmethod
    def of(cls, data: Data) -> "Painting | None":
        """The painting that `data` was read from, with any strokes that its file has gained."""
        if (path := painting_file(data)) is None or not path.is_file():
            return None
        whole = read(path)
        if painting_file(whole) is None or len(whole) > MOST_POINTS:
            return None
        painting, rows = cls(), whole.frame.itertuples(index=False)
        painting.points = [[(x + 1) / 2, (y + 1) / 2, CLASSES.index(c)] for x, y, c in rows]
        if path.parent.resolve() == FOLDER.resolve():  # Any other goes on in a copy.
            painting.path = FOLDER / path.name
        return painting

    def save(self, points: list[Any]) -> Data | None:
        """Replace the points. Returns them as data from -1 to 1, or None if there are none."""
        self.points = points[:MOST_POINTS]
        if not points:
            return None
        lines = [f"{2 * x - 1:.4f},{2 * y - 1:.4f},{CLASSES[c]}" for x, y, c in self.points]
        self.path = self.path or unused_path(FILE_NAME)
        atomic.write_bytes(self.path, "\n".join([",".join(COLUMNS), *lines, ""]).encode())
        return read(self.path.as_posix(), target="class")

    def picture(self) -> dict[str, Any]:
        """What the page needs to draw the painting."""
        return {
            "points": self.points,
            "classes": [[name, theme.CLASSES[i]] for i, name in enumerate(CLASSES)],
            "limit": MOST_POINTS,
            "caption": f"Drag to spray points: {len(self.points):,} of up to {MOST_POINTS:,}.",
        }

    def __repr__(self) -> str:
        return f"<Painting of {len(self.points):,} points>"
