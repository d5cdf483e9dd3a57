"""Rent is area times a price, so its logarithm is a sum. The deposit and the slips must go."""

honest = data.choose(inputs=["district", "area", "floor", "lift"])
honest = honest | nl.Filter(lambda rows: ~rows["id"].isin([1121, 1481, 1778]))
mine = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), honest | nl.Log(columns=["area", "rent"]))
mine.use(nl.CosineAnnealing(learning_rate=(0.01, 0.0001), epochs=100))
mine.train(epochs=100)

exercise.check(mine)
