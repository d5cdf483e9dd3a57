"""A second layer bends what the first has bent, which suits a spiral better than width does."""

smaller = nl.Net(nl.Input(), nl.Tanh(10), nl.Tanh(10), nl.Softmax())
mine = nl.Experiment(smaller, nl.samples.spirals(), batch_size=16)
mine.train(epochs=600)

exercise.check(mine)
