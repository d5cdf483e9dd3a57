"""A discount of 0.99 gives a push the blame for a fall up to about 100 steps later."""

mine = nl.Experiment(net, nl.CartPole(6, discount=0.99))
mine.train(epochs=80)

exercise.check(mine)
