"""Showers come from the west, and cross about 140 pixels in seven frames: from ring 3."""

watched = gauges(radar).choose(inputs=["ring 3 W", "ring 4 W"])
mine = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax()), watched)
mine.train(epochs=40)

exercise.check(mine)
