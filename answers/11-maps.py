"""A wide neighbourhood lays the line out without crossings, before its units settle on towns."""

line = nl.SOM(60, radius=30, epochs=300)
mine = nl.Experiment(nl.Net(nl.Input(), line), nl.Data(towns, scale=None))
mine.start(epochs=300)
mine.wait()

exercise.check(mine)
