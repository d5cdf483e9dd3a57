"""Pooling over the whole page leaves one number a filter, so the weights can go into filters."""

tiny = nl.Net(nl.Input(), nl.Convolution(32, kernel=5), nl.ReLU(), nl.MaxPool(12), nl.Softmax())
mine = nl.Experiment(tiny, data)
mine.train(epochs=25)

exercise.check(mine)
