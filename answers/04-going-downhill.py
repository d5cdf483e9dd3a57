"""Momentum adds up the small steps along the valley's floor, while those across it cancel."""

racer = nl.SGD(0.08, momentum=0.75)
exercise.check(racer)
