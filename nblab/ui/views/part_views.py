"""The small panels of parts shown in a cell."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nblab.blocks.layers import Layer
from nblab.options import Part
from nblab.training.monitors.annealing import Interpolation
from nblab.training.monitors.monitor import EarlyStopping, Monitor
from nblab.ui.core import cell_widgets, plots, theme
from nblab.ui.core.forms import Form
from nblab.ui.core.panels import Panel
from nblab.ui.core.passages import Code, Document, Heading, Paragraph
from nblab.ui.core.renderers.live import LivePlot
from nblab.ui.frames import View

_PLOT_HEIGHT = 180
_UNATTACHED = Paragraph("Not attached. Attach it with `exp.use(plugin)`.", has_code=True)


def part_panel(part: Part, *pictures: Any) -> Panel:
    """What a part does, controls for its options, any `pictures`, and the code that makes it."""
    summary = (inspect.getdoc(part) or "").split("\n\n")[0].replace("`", "").replace("\n", " ")
    title, code = Document(Heading(type(part).__name__), Paragraph(summary)), Document()
    panel = Panel(title, Form(part), *pictures, code)
    panel.add_class("nblab-small")

    def write_code(event: str = "") -> None:
        code.show(Code(repr(part)))

    write_code()
    panel.on_close(part.observe(write_code))
    return panel


def layer_panel(layer: Layer) -> Panel:
    """A layer, with a plot of what one unit makes of its input while the others get 0."""
    inputs, chart = np.linspace(-4, 4, 161), LivePlot(_PLOT_HEIGHT)
    key = [("output", theme.BLUE, "line"), ("slope", theme.ORANGE, "line")]

    def output(x: Any) -> Any:
        row = np.column_stack([x, np.zeros_like(x)])
        return (layer.value(x=row, **layer.scalars()) + 0 * row)[:, 0]

    def draw(event: str = "") -> None:
        curves = output(inputs), (output(inputs + 1e-4) - output(inputs)) / 1e-4
        marks = [plots.mark("line", inputs, y, c) for y, (_, c, _) in zip(curves, key, strict=True)]
        up = plots.round_axis("", np.round(curves, 3), 0, 0.1)
        chart.show("One unit", key, plots.Plot(plots.axis("input", -4, 4), up, marks))

    panel = part_panel(layer, chart)
    panel.attempt(draw)
    panel.on_close(layer.observe(draw))
    return panel


class MonitorStatus(View):
    """A line on how a plugin's experiment stands. `also` is called whenever it is drawn."""

    def __init__(self, plugin: Monitor, also: Callable[[], None]) -> None:
        self._plugin, self._also = plugin, also
        self.text = Document()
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
            self.text.show(_UNATTACHED)
            return
        said = (
            f"Attached at epoch {plugin.since:,}. Now at epoch {experiment.epoch:,}, "
            f"with a learning rate of {experiment.learning_rate:.3g}."
        )
        if isinstance(plugin, EarlyStopping) and plugin.best_epoch:
            said += f" The best epoch so far is {plugin.best_epoch:,}."
        self.text.show(Paragraph(said))


def monitor_panel(plugin: Monitor) -> Panel:
    """Any monitor plugin: its options, and how its experiment stands."""
    return part_panel(plugin, MonitorStatus(plugin, lambda: None))


def schedule_panel(plugin: Interpolation) -> Panel:
    """An annealing plugin, with a plot of each rate that it moves."""
    charts = {rate: LivePlot(_PLOT_HEIGHT) for rate in ("learning_rate", "momentum")}
    shown = theme.box("columns")

    def draw() -> None:
        moved = [rate for rate in charts if getattr(plugin, rate) is not None]
        schedule = plugin.schedule()
        for rate in moved:
            charts[rate].show("", [], _schedule_plot(plugin, schedule, rate))
        shown.children = [charts[rate] for rate in moved]

    panel = part_panel(plugin, shown, MonitorStatus(plugin, draw))
    for chart in charts.values():  # One that is not shown is not among the panel's children.
        panel.on_close(partial(cell_widgets.discard, chart))
    return panel


def _schedule_plot(plugin: Interpolation, schedule: Any, rate: str) -> plots.Plot:
    """The rate by epoch, as a staircase, with a dot on its present value."""
    epochs, rates, experiment = schedule["epoch"], schedule[rate], plugin.experiment
    stairs = plots.mark("line", np.repeat(epochs, 2)[1:], np.repeat(rates, 2)[:-1], theme.BLUE)
    now = [(min(experiment.epoch + 1, epochs[-1]), getattr(experiment, rate))] if experiment else []
    x, y = np.reshape(now, (-1, 2)).T
    label = "epoch" if plugin.epochs else "% of its epochs"
    across = plots.round_axis(label, plugin.since, epochs, most=8)
    up = plots.round_axis(rate.replace("_", " "), 0, 1.02 * rates.max() or 1, most=4)
    return plots.Plot(across, up, [stairs, plots.mark("dot", x, y, theme.ORANGE)])
