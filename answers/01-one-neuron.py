"""The bias keeps the neuron quiet by itself, a lifts the sum above 0, and b takes that away."""

mine = nl.Experiment(neuron, a_but_not_b)
mine.weights["input -> perceptron"] = [[1.0], [-1.0]]
mine.weights["perceptron bias"] = -0.5
exercise.check(mine)
