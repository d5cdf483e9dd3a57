"""At costs of 9 and 1, the pulls up and down cancel when one day in ten is short."""


class Baker(nl.Loss):
    def value(self, y, target):
        return 9 * max(target - y, 0) + max(y - target, 0)


mine = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), days, loss=Baker())
mine.use(nl.CosineAnnealing(learning_rate=(0.02, 0.0005), epochs=100))
mine.train(epochs=100)

exercise.check(mine)
