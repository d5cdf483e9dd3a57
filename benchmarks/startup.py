"""How long a user waits before the first epoch.

python -m benchmarks.startup
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import nblab as nl
from nblab.training.engine.precompile import compile_all

FIRST_EPOCH = """
import time
began = time.perf_counter()
import nblab as nl
nl.Experiment(nl.Net(nl.Input(), {}, nl.Softmax()), nl.samples.{}()).train(1)
print(time.perf_counter() - began)
"""
NETS = {
    "dense": ("nl.Tanh(8)", "penguins"),
    "deep": ("nl.ReLU(100), nl.Tanh(30), nl.Sigmoid(7)", "spirals"),
    "convolutional": ("nl.Convolution(8, 3), nl.ReLU(), nl.MaxPool()", "digits"),
}


def fresh_process(cache, bytecode, net="dense"):
    """Seconds from `import nblab` to the end of the first epoch."""
    # Python keeps its bytecode too, as in any installation, whatever this shell says.
    kept = {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
    environment = os.environ | kept | {"NUMBA_CACHE_DIR": cache}
    command = [sys.executable, "-c", FIRST_EPOCH.format(*NETS[net])]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return float(done.stdout)


def new_nets():
    """Seconds from building each of 30 unlike nets to the end of its first step."""
    samples = nl.samples.penguins(), nl.samples.spirals(), nl.samples.digits()
    kinds, optimizers = (nl.Tanh, nl.ReLU, nl.Sigmoid, nl.Logarithmic), (nl.Adam, nl.SGD)
    nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), samples[0]).step()
    for n in range(30):
        began = time.perf_counter()
        hidden = [kinds[(n + depth) % 4](3 + 7 * n) for depth in range(1 + n % 4)]
        net = nl.Net(nl.Input(), *hidden, nl.Softmax())
        nl.Experiment(net, samples[n % 3], optimizer=optimizers[n % 2](), batch_size=1 + n).step()
        yield time.perf_counter() - began


def report(name, seconds):
    middle, worst = statistics.median(seconds), max(seconds)
    print(f"{name:28}median {middle:7.3f} s, worst {worst:7.3f} s of {len(seconds)}")


def main():
    with tempfile.TemporaryDirectory() as folder:
        full, bytecode = f"{folder}/full", f"{folder}/bytecode"
        command = [sys.executable, "-m", "nblab", "compile"]
        began = time.perf_counter()
        subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": full}, check=True)
        report("compiling everything", [time.perf_counter() - began])
        for net in NETS:
            fresh_process(full, bytecode, net)
        report("full cache, dense", [fresh_process(full, bytecode) for _ in range(5)])
        for net in NETS:
            times = [fresh_process(f"{folder}/{net}{n}", bytecode, net) for n in range(5)]
            report(f"empty cache, {net}", times)
    compile_all()
    report("a new net's first step", list(new_nets()))


if __name__ == "__main__":
    main()
