"""Points painted by hand."""

from pathlib import Path
from typing import Any

from nblab import atomic
from nblab.data import Data
from nblab.data.file_source import read
from nblab.ui.core import theme
from nblab.ui.core.uploads import unused_path

CLASSES = "ABCD"
MOST_POINTS = 5_000


class Painting:
    """Points as `[x, y, class number]`, with x and y from 0 to 1, and the file that keeps them."""

    def __init__(self) -> None:
        self.points: list[Any] = []
        self.path: Path | None = None

    def save(self, points: list[Any]) -> Data | None:
        """Replace the points. Returns them as data from -1 to 1, or None if there are none."""
        self.points = points[:MOST_POINTS]
        if not points:
            return None
        lines = [f"{2 * x - 1:.4f},{2 * y - 1:.4f},{CLASSES[c]}\n" for x, y, c in self.points]
        self.path = self.path or unused_path("painted.csv")
        atomic.write_bytes(self.path, "".join(["x,y,class\n", *lines]).encode())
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
