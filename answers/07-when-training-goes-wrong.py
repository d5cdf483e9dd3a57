"""Three faults: inputs in the tens of thousands, a stack of sigmoids, and a tiny rate."""

data = nl.Data(in_microns, target="species")
net = nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax())
patient = nl.Experiment(net, data, optimizer=nl.SGD(0.3))
patient.train(100)
exercise.check(patient)
