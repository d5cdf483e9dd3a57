"""Puts the local rules of a net that has no teacher on a tape, in place of backpropagation."""

from nblab.blocks.unsupervised import TICK, WITHIN, Seen
from nblab.compiler.forward import Forward

_FOR_EVER = 3e38


def teach(forward: Forward, rows_in_an_epoch: int, *, learning: bool, accumulate: bool) -> None:
    """The history's error is that of the highest layer whose turn has come."""
    plan, tape = forward.plan, forward.tape
    clock = tape.store.weight(plan.clock.name)
    starts = [0.0]
    for layer in list(plan.learners)[:-1]:
        starts.append(starts[-1] + (layer.alone_for or 0))
    # The clock is a float32 sum, so a turn changes just before it should reach a whole epoch.
    edges = [start - 0.5 * min(1, tape.rows / rows_in_an_epoch) for start in starts] + [_FOR_EVER]
    for (layer, unit), first, last in zip(plan.learners.items(), edges, edges[1:], strict=False):
        shown, width = tape.constant([0]), float(forward.columns.output_width)
        tape.apply(WITHIN, epochs=clock, y=shown, first=first, last=last, by=width)
        seen = Seen(
            tape,
            list(plan.learners).index(layer),
            unit,
            x=forward.y[unit.x.wires[0].source],
            summed=forward.x[unit.x],
            y=forward.y[unit],
            epochs=clock,
            turn=(first, last if layer.alone_for else _FOR_EVER),
            shown=shown,
            learning=learning,
            accumulate=accumulate,
            in_a_run=forward.training,
        )
        layer.teach(seen)
    if forward.training:
        tape.apply(TICK, epochs=clock, by=tape.rows / rows_in_an_epoch)
