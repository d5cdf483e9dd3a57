"""Where blocks go when nobody has placed them: the data above, the net, the teacher below."""

from collections import defaultdict

from nblab.nets.net import Net
from nblab.ui.core.queries import plugins_of
from nblab.ui.editor.draft import Draft
from nblab.ui.editor.drawing import Drawing, Place
from nblab.ui.editor.net_edits import columns
from nblab.ui.editor.training_setup import monitor_id

WIDTH, HEIGHT = 110, 50
ACROSS, DOWN = 170, 100
_COLUMNS = 10  # A longer chain goes on in a new row, so that it can be read when all is in view.


def tidy(net: Net) -> dict[str, Place]:
    """A place for every layer, from left to right."""
    stacks: dict[int, list[str]] = defaultdict(list)
    for name, column in sorted(columns(net).items(), key=lambda item: net[item[0]].closes_loops):
        stacks[column].append(name)
    tallest = max(map(len, stacks.values()), default=0)
    return {
        f"layer:{name}": (column % _COLUMNS * ACROSS, (column // _COLUMNS * tallest + row) * DOWN)
        for column, stack in stacks.items()
        for row, name in enumerate(stack)
    }


def free(wanted: Place, taken: dict[str, Place], step: Place = (0, DOWN)) -> Place:
    """The first place from `wanted` on where a block covers no other."""
    x, y = wanted
    while any(abs(x - a) < WIDTH + 10 and abs(y - b) < HEIGHT + 10 for a, b in taken.values()):
        x, y = x + step[0], y + step[1]
    return x, y


def chain_of(draft: Draft) -> list[str]:
    """The ids of the data and its plugins, in order."""
    steps = range(len(plugins_of(draft.setup.data)))
    return ["data", *(f"step:{number}" for number in steps)]


def training_of(draft: Draft) -> list[str]:
    """The ids of the teacher, the optimizer and the monitors, once there is a reason for them."""
    setup = draft.setup
    wanted = draft.experiment or setup.loss or setup.monitors or repr(setup.optimizer) != "Adam()"
    return ["teacher", "optimizer", *map(monitor_id, setup.monitors)] if wanted else []


def places(draft: Draft) -> dict[str, Place]:
    """The top left corner of all that is on the canvas."""
    net = draft.here
    drawing, usual = Drawing(net), tidy(net)
    chain, training = ([], []) if draft.path else (chain_of(draft), training_of(draft))
    shown = (*usual, *chain, *training, *drawing.extras)
    found = {key: drawing.places[key] for key in shown if key in drawing.places}
    crowded = bool(found)
    for key in (each for each in usual if each not in found):
        found[key] = free(usual[key], found) if crowded else usual[key]
    layers = [found[key] for key in usual] or [(0, 0)]
    xs, ys = zip(*layers, strict=True)

    def follow(keys: list[str], first: Place, step: float) -> None:
        for key in keys:
            if key not in found:
                found[key] = free(first, found, (step, 0))
            first = found[key][0] + step, found[key][1]

    follow(chain, (min(xs), min(ys) - DOWN), ACROSS - 30)
    follow(training[:2], (max(*xs, min(xs) + ACROSS), max(ys) + DOWN), 30 - ACROSS)
    if training:
        left, below = min(xs), found["teacher"][1]
        for key in (each for each in training[2:] if each not in found):
            spot = free((found["teacher"][0], below), found, (30 - ACROSS, 0))
            lower = free((found["teacher"][0], below + DOWN - 20), found, (30 - ACROSS, 0))
            found[key] = spot if spot[0] >= left - 30 else lower
    beside = found.get("teacher", (max(xs), max(ys) + DOWN))
    for key in (each for each in drawing.extras if each not in found):
        found[key] = free((beside[0] + ACROSS - 30, beside[1]), found, (0, HEIGHT + 20))
    return {key: found[key] for key in shown}
