"""A longer window tells where in its cycle the series is, and annealing gives the last digit."""

mine = nl.Experiment(net, series | nl.Windows(16, ahead=10))
mine.use(nl.CosineAnnealing(learning_rate=(0.01, 0.0001), epochs=400))
mine.train(epochs=400)

exercise.check(mine)
