"""The view of an error surface: a map to click on, the racers' losses, and their rates."""

import math
from typing import Any

import numpy as np

from nblab.teaching.surface import planes
from nblab.teaching.surface.error_surface import PLANES, ErrorSurface, why_no_surface
from nblab.teaching.surface.planes import WeightPlane
from nblab.teaching.surface.trajectories import Track
from nblab.training.experiment import Experiment
from nblab.ui.core import plots, theme
from nblab.ui.core.controls import Control, button, control, menu
from nblab.ui.core.typed_numbers import typed_number
from nblab.ui.sheets.sheet import Sheet

COLOURS = (theme.ORANGE, theme.GREEN, theme.PINK, theme.RED, theme.YELLOW, theme.GREY)
"""Of the racers. Blue is the ground's."""

_CONTOURS = 14
_FAR = 30  # So many reaches out, a track is drawn no further: a canvas cannot hold 1e30.
_DECADES_DOWN, _DECADES_UP = 6, 2
_PLANE_NAMES = ("two weights", "random directions", "the run's path")
_LISTED = 24  # Weights of each array in the menus.
_RATES = -4, 1  # The powers of ten that a slider spans, unless its rate lies beyond.


class SurfaceView(Sheet):
    """Every gesture changes `surface`, which is an `ErrorSurface`, and the view follows that."""

    heading = "Error surface"
    module = "views/surface.js"
    styles = ("views/surface.css",)
    gestures = ("choose", "start_at", "set_rate", "zoom", "replay", "redraw")
    period = 0.1

    def __init__(self, experiment: Experiment, surface: ErrorSurface | None = None) -> None:
        self._surface: ErrorSurface | None = None
        self._given, self._lap = surface, 0
        super().__init__(experiment)

    @classmethod
    def of(cls, surface: ErrorSurface) -> "SurfaceView":
        return cls(surface.experiment, surface)

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        return why_no_surface(experiment)

    @property
    def surface(self) -> ErrorSurface:
        if self._surface is None:
            self._surface = self._given or ErrorSurface(self.experiment)
            self.on_close(self._surface.observe(self._surface_changed))
        return self._surface

    def _surface_changed(self, event: str) -> None:
        if not self.is_unseen():
            self.refresh()

    def choose(self, name: str, sent: Any) -> None:
        """What a menu or the field of steps does."""
        surface = self.surface
        if name in ("across", "up"):
            both = dict(zip(("across", "up"), surface.cut.names, strict=True))
            weight = self._weights()[sent]
            swapped = {side: both[name] for side in both if both[side] == weight}
            surface.set(**both | swapped | {name: weight})
        elif name == "plane":  # The two weights may be gone by the time that they are wanted again.
            surface.set(plane=PLANES[sent], across=None, up=None)
        else:
            surface.steps = int(typed_number(sent, "Steps", int))

    def start_at(self, place: list[float]) -> None:
        self._lap += 1
        self.surface.start = place[0], place[1]

    def set_rate(self, name: str, rate: float) -> None:
        self.surface.set_rate(name, rate)

    def zoom(self, factor: float) -> None:
        """Going in, it closes on the lowest place of the map."""
        surface = self.surface
        up, across = surface.heights.stack().idxmin()  # type: ignore[misc]
        centre = (across, up) if factor < 1 else surface.cut.centre
        reach, start = surface.cut.reach * factor, surface.start
        inside = start is not None and abs(np.subtract(start, centre)).max() <= reach
        surface.set(centre=centre, reach=reach, start=start if inside else None)

    def redraw(self) -> None:
        """Draw other random directions."""
        self.surface.seed += 1

    def replay(self) -> None:
        self._lap += 1
        self.refresh()

    def _weights(self) -> list[str]:
        return list(
            dict.fromkeys([*planes.some_weights(self.experiment, _LISTED), *self.surface.cut.names])
        )

    def controls(self) -> list[Control | None]:
        surface = self.surface

        def choice(name: str, *described: Any) -> Control:
            return menu("choose", *described, about=[name])

        found = [choice("plane", "Over", _PLANE_NAMES, _PLANE_NAMES[PLANES.index(surface.plane)])]
        if self.note:  # Another plane may do better.
            return [*found]
        if surface.plane == "weights":
            weights = [name.replace("->", "→") for name in self._weights()]
            for side, name in zip(("across", "up"), surface.cut.names, strict=True):
                found.append(choice(side, side.title(), weights, name.replace("->", "→")))
        elif surface.plane == "random":
            found.append(button("redraw", "Other directions"))
        found += [
            control("number", "choose", "Steps", surface.steps, about=["steps"]),
            button("zoom", "Zoom in", about=[0.5]),
            button("zoom", "Zoom out", about=[2]),
            button("replay", "Race again"),
        ]
        return [*found, *(_slider(n, each.learning_rate) for n, each in surface.optimizers.items())]

    def compose(self) -> None:
        surface = self.surface
        cut, tracks = surface.cut, surface.tracks
        listed = list(tracks.values())

        def land() -> tuple[list[plots.Mark], float, float]:
            heights = surface.heights.to_numpy()
            marks = _ground(heights, cut)
            if cut.path is not None:
                marks.append(_mark_at("dash", cut.path, plots.INK))
            known = heights[np.isfinite(heights)]
            return marks, known.min(), known.max()

        def race() -> dict[str, Any]:
            start = _mark_at("ring", surface.starting_place, plots.INK, radius=4)
            descents = _descents(listed, surface.steps) if listed else None
            return {
                "trails": _trails(listed, cut),
                "start": [start] * bool(listed),
                "finishes": _finishes(listed, cut),
                "descents": descents,
            }

        ground, low, high = self.kept(land, cut)
        marks = dict(self.kept(race, cut, *listed))
        self._descents = descents = marks.pop("descents")
        net = [_mark_at("dot", surface.here, plots.INK, radius=3.5)]
        across, up = _axes(cut)
        on_top = [*(mark for each in marks.values() for mark in each), *net]
        self._map = plots.Plot(across, up, ground, on_top, square=True)
        self.scene = marks | {
            "map": {"axes": [across, up], "square": True, "marks": []},
            "ground": ground,
            "losses": {"axes": descents and [descents.across, descents.up], "marks": []},
            "descents": descents.marks if descents else [],
            "steps": surface.steps,
            "from": surface.starting_place,
            "lap": self._lap,
        }
        self.frame = {"marks": net}
        self.key = [
            (f"{name}: {'diverged' if t.diverged else format(t.losses[-1], '.3g')}", colour, "line")
            for (name, t), colour in zip(tracks.items(), COLOURS, strict=False)
        ]
        self.key.append(("the net", plots.INK, "dot"))
        self.caption = self._described(low, high)

    def _described(self, low: float, high: float) -> str:
        landscape, cut = self.surface.landscape, self.surface.cut
        among = f" of {landscape.all_rows:,}" * (landscape.rows < landscape.all_rows)
        words = [
            f"The loss of {landscape.rows:,}{among} training rows,",
            f"from about {low:.2g} (bluest) to {high:.3g}. The racers keep to this plane.",
        ]
        if cut.path is not None:
            words.append(f"The run (dashed) is projected: {cut.share:.1%} of its variance is here.")
        if self.experiment.running:
            words.append(
                f"This is epoch {landscape.epoch:,}'s plane, with the net projected on it."
            )
        return " ".join([*words, "Click to choose the start."])

    def still(self, last: dict[str, Any]) -> Any:
        figures = [super().still(last | {"plot": last["_map"]})]
        if last["_descents"]:
            race = {"heading": "The race", "key": last["key"][:-1], "caption": ""}
            figures.append(super().still(last | race | {"plot": last["_descents"]}))
        return figures


def _slider(name: str, rate: float) -> Control:
    value = max(rate, 1e-30)
    power = math.log10(value)
    ends = {"low": min(_RATES[0], math.floor(power)), "high": max(_RATES[1], math.ceil(power))}
    slider = control("slider", "set_rate", f"{name}: rate", value, log=True, step=0.02, **ends)
    about = {"about": [name], "group": "Learning rates", "tip": f"The learning rate of {name}."}
    return slider | about | {"text": f"{rate:.3g}"}


def _mark_at(kind: str, places: Any, colour: str, **style: Any) -> plots.Mark:
    """A mark at one place, or along several."""
    x, y = np.transpose(places)
    return plots.mark(kind, x, y, colour, **style)


def _axes(plane: WeightPlane) -> list[plots.Axis]:
    return [
        plots.axis(name.replace("->", "→"), middle - plane.reach, middle + plane.reach)
        for name, middle in zip(plane.names, plane.centre, strict=True)
    ]


def _ground(heights: np.ndarray, plane: WeightPlane) -> list[plots.Mark]:
    """Lower is bluer, by the square root of the height: a bowl's contours are evenly spaced."""
    from contourpy import contour_generator

    known = heights[np.isfinite(heights)]
    if not known.size:
        raise ValueError("The loss is too large to measure anywhere here. Choose a smaller reach.")
    low, high = known.min(), np.quantile(known, 0.98)
    span = max(high - low, 1e-4 * abs(high), 1e-30)  # Less than this is rounding.
    levels = np.sqrt((np.where(np.isfinite(heights), heights, known.max()) - low) / span)
    cells = (levels[1:, 1:] + levels[1:, :-1] + levels[:-1, 1:] + levels[:-1, :-1]) / 4
    shades = np.zeros((cells.size, 2), np.uint8)
    shades[:, 1] = 255 * np.clip(1 - cells[::-1].ravel(), 0, 1)
    across, up = np.add.outer(plane.centre, plane.reach * np.linspace(-1, 1, len(heights)))
    tracer: Any = contour_generator(across, up, levels, line_type="Separate")
    lines = [line for n in range(_CONTOURS) for line in tracer.lines((n + 0.5) / _CONTOURS)]
    gap = np.full((1, 2), np.nan)
    joined = np.vstack([gap, *(part for line in lines for part in (line, gap))])
    return [plots.shading(shades, [theme.BLUE]), _mark_at("line", joined, theme.BLUE, width=0.5)]


def _drawn(track: Track, plane: WeightPlane) -> np.ndarray:
    """Its places up to where it last crosses the edge. Ever wider swings would hide the map."""
    away = (track.places - plane.centre) / plane.reach
    out = abs(away).max(axis=1)
    last = np.flatnonzero(out <= 1).max(initial=-1)
    kept = away[: last + 2] / np.maximum(out[: last + 2, None] / _FAR, 1)
    if 0 <= last < len(out) - 1:
        stride = kept[-1] - kept[-2]
        room = 1 - np.sign(stride) * kept[-2]
        kept[-1] = kept[-2] + stride / (abs(stride) / np.maximum(room, 1e-9)).max()
    return np.asarray(plane.centre + plane.reach * kept)


def _trails(tracks: list[Track], plane: WeightPlane) -> list[plots.Mark]:
    return [
        _mark_at("line", _drawn(track, plane), colour, width=1 if track.diverged else 1.75)
        for track, colour in zip(tracks, COLOURS, strict=False)
    ]


def _finishes(tracks: list[Track], plane: WeightPlane) -> list[plots.Mark]:
    """A dot where each ended, or a ring where it left the map."""
    marks = []
    for track, colour in zip(tracks, COLOURS, strict=False):
        end, gone = _drawn(track, plane)[-1], track.beyond or track.diverged
        marks.append(_mark_at("ring" if gone else "dot", end, colour, radius=4.5))
        if track.diverged:
            side = np.sign(end - plane.centre)
            inward, align = end - 0.07 * plane.reach * side, "right" if side[0] > 0 else "left"
            marks.append(_mark_at("text", inward, plots.INK, texts=[track.outcome], align=align))
    return marks


def _descents(tracks: list[Track], steps: int) -> plots.Plot:
    """Each racer's loss by step. The axis does not follow one that diverges all the way up."""
    losses = np.concatenate([track.losses for track in tracks])
    first = tracks[0].losses[0]
    if first > 0 and losses.min() >= 0:
        limits = first * 10.0**-_DECADES_DOWN, first * 10.0**_DECADES_UP
        up = plots.log_axis("loss", np.clip(losses, *limits))
        if up["high"] < 10 * up["low"]:
            up = plots.round_axis("loss", losses)
    else:
        up = plots.round_axis("loss", np.minimum(losses, first + 100 * (abs(first) + 1)))
    above = up["high"] + 1000 * (up["high"] - up["low"])
    marks = [
        plots.mark("line", np.arange(len(t.losses)), np.clip(t.losses, up["low"], above), colour)
        for t, colour in zip(tracks, COLOURS, strict=False)
    ]
    return plots.Plot(plots.axis("step", 0, steps), up, marks)
