"""The memory that a population takes, in a process of its own."""

from tests.training.making import python


def peak_megabytes(members, epochs):
    """The peak of the resident size, which Linux counts afresh in each program."""
    script = f"""
        import re, pathlib, nblab as nl
        net = nl.Net(nl.Input(), nl.Tanh(8), nl.Tanh(8), nl.Softmax())
        exp = nl.Experiment(net, nl.samples.spirals())
        population = nl.Population(exp, seeds={members})
        population.train({epochs})
        assert (population.results["epoch"] == {epochs}).sum() == {members}
        population.curves(), population.best, [member.epoch for member in population]
        print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
    """
    return int(python(script).stdout) * 1024 / 1e6
