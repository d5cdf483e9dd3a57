"""The small panels of parts shown in a cell."""

import inspect
from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

import bqplot
import ipywidgets
import numpy as np

from nblab.blocks.layers import Layer
from nblab.options import Part
from nblab.training.monitors.annealing import Interpolation
from nblab.training.monitors.monitor import EarlyStopping, Monitor
from nblab.ui.core import cell_widgets, theme
from nblab.ui.core.forms import form
from nblab.ui.core.panels import Panel
from nblab.ui.core.ticks import linear_ticks
from nblab.ui.frames import View


def part_panel(part: Part, *pictures: Any) -> Panel:
    """What a part does, controls for its options, any `pictures`, and the code that makes it."""
    summary = (inspect.getdoc(part) or "").split("\n\n")[0].replace("`", "")
    title = ipywidgets.HTML(theme.heading(type(part).__name__) + f"<p>{escape(summary)}</p>")
    code = ipywidgets.HTML()
    panel = Panel(title, form(part), *pictures, code)
    panel.add_class("nblab-small")

    def write_code(event: str = "") -> None:
        code.value = f"<code>{escape(repr(part))}</code>"

    write_code()
    panel.on_close(part.observe(write_code))
    return panel


def layer_panel(layer: Layer) -> Panel:
    """A layer, with a plot of what one unit makes of its input while the others get 0."""
    inputs = np.linspace(-4, 4, 161)
    scales = {"x": bqplot.LinearScale(), "y": bqplot.LinearScale()}
    curves = bqplot.Lines(x=inputs, scales=scales, colors=[theme.BLUE, theme.ORANGE])
    axes = [theme.axis(scales["x"], "input"), theme.axis(scales["y"], vertical=True)]

    def draw(event: str = "") -> None:
        def output(x: Any) -> Any:
            row = np.column_stack([x, np.zeros_like(x)])
            return (layer.value(x=row, **layer.scalars()) + 0 * row)[:, 0]

        curves.y = [output(inputs), (output(inputs + 1e-4) - output(inputs)) / 1e-4]
        low, high = min(curves.y.min(), 0), max(curves.y.max(), 0.1)
        theme.span(axes[1], linear_ticks(round(low, 3), round(high, 3)))

    key = theme.key({"output": theme.BLUE, "slope": theme.ORANGE})
    legend = ipywidgets.HTML(theme.heading("One unit", key))
    panel = part_panel(layer, legend, theme.figure([curves], axes, height=180))
    panel.attempt(draw)
    panel.on_close(layer.observe(draw))
    return panel


_UNATTACHED = "<p>Not attached. Attach it with <code>exp.use(plugin)</code>.</p>"


class MonitorStatus(View):
    """A line on how a plugin's experiment stands. `also` is called whenever it is drawn."""

    def __init__(self, plugin: Monitor, also: Callable[[], None]) -> None:
        self._plugin, self._also = plugin, also
        self.text = ipywidgets.HTML()
        Panel.__init__(self, self.text)  # there may be no experiment until `use` is called
        self.on_close(plugin.observe(self._on_change))
        self._on_change("changed")

    def _on_change(self, event: str) -> None:
        if self._plugin.experiment is not None:
            self.watch(self._plugin.experiment)
        self.refresh()

    def draw(self) -> None:
        plugin, experiment = self._plugin, self._plugin.experiment
        self._also()
        if experiment is None:
            self.text.value = _UNATTACHED
            return
        said = (
            f"Attached at epoch {plugin.since:,}. Now at epoch {experiment.epoch:,}, "
            f"with a learning rate of {experiment.learning_rate:.3g}."
        )
        if isinstance(plugin, EarlyStopping) and plugin.best_epoch:
            said += f" The best epoch so far is {plugin.best_epoch:,}."
        self.text.value = f"<p>{said}</p>"


class Schedule:
    """The plot of one rate that a `Interpolation` moves, with a dot on its present value."""

    def __init__(self, rate: str) -> None:
        self.rate = rate
        scales = {"x": bqplot.LinearScale(), "y": bqplot.LinearScale()}
        self.line = bqplot.Lines(scales=scales, colors=[theme.BLUE], interpolation="step-after")
        self.now = bqplot.Scatter(scales=scales, colors=[theme.ORANGE], apply_clip=False)
        self._across = theme.axis(scales["x"], "epoch", tick_format="~s")
        self._up = theme.axis(scales["y"], rate.replace("_", " "), vertical=True, tick_format="~g")
        self.figure = theme.figure([self.line, self.now], [self._across, self._up], height=180)
        self._drawn: object = None

    def draw(self, plugin: Interpolation) -> None:
        if self._drawn != (state := (plugin.settings(), plugin.since)):
            self._drawn = state
            schedule = plugin.schedule()
            epochs, rates = schedule["epoch"].astype(float), schedule[self.rate]
            theme.span(self._across, linear_ticks(plugin.since, epochs[-1], most=8))
            theme.span(self._up, linear_ticks(0, 1.02 * rates.max() or 1, most=4))
            with self.line.hold_sync():
                self.line.x, self.line.y = epochs, rates
        experiment = plugin.experiment
        self.now.visible = experiment is not None
        if experiment is not None:
            with self.now.hold_sync():
                self.now.x = [float(min(experiment.epoch + 1, self.line.x[-1]))]
                self.now.y = [getattr(experiment, self.rate)]


def monitor_panel(plugin: Monitor) -> Panel:
    """Any monitor plugin: its options, and how its experiment stands."""
    return part_panel(plugin, MonitorStatus(plugin, lambda: None))


def schedule_panel(plugin: Interpolation) -> Panel:
    """A `Interpolation`, with its schedule drawn."""
    schedules = [Schedule("learning_rate"), Schedule("momentum")]
    figures = theme.box("columns")

    def draw() -> None:
        moved = [each for each in schedules if getattr(plugin, each.rate) is not None]
        for schedule in moved:
            schedule.draw(plugin)
        figures.children = [schedule.figure for schedule in moved]

    panel = part_panel(plugin, figures, MonitorStatus(plugin, draw))
    for schedule in schedules:  # one that is not shown is not found among the panel's children
        panel.on_close(partial(cell_widgets.discard, schedule.figure))
    return panel
