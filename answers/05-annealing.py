"""Big steps find the wave's shape, and small ones at the end average the noise away."""

mine = nl.Experiment(net, noisy, optimizer=nl.SGD(0.1), batch_size=1)
mine.use(nl.LinearAnnealing(learning_rate=(0.1, 0.001), epochs=50))
mine.train(epochs=50)

exercise.check(mine)
