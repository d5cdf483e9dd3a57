"""The second hidden neuron is an AND gate, and the output is "the first, but not the second"."""

wired = nl.Experiment(net, xor)
wired.weights["input -> hidden"] = [[20, 20], [20, 20]]
wired.weights["hidden bias"] = [-10, -30]
wired.weights["hidden -> output"] = [[20], [-20]]
wired.weights["output bias"] = [-10]

exercise.check(wired)
