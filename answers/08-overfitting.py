"""With no decay the net learns the noise, and with too much it learns nothing.

Cross-validation finds the value between, about 0.01, without a look at the exercise's own rows.
"""

decays = [0, 0.001, 0.003, 0.01, 0.03, 0.1]
search = nl.Population(nl.Experiment(large, ring), {"weight_decay": decays}, folds=5)
search.start(epochs=600)
search.wait()
print(search.results[["weight_decay", "error", "validation_error"]].round(3))
exercise.check(search.best)
