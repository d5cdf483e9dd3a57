import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import nblab as nl
from nblab.data.streams import block_reader


def test_a_sorted_stream_trains_to_the_same_bits_however_the_run_is_cut(monkeypatch):
    monkeypatch.setattr(block_reader, "BLOCK_CELLS", 4000)
    y = np.repeat([0, 1, 2], 2000)
    x = 500 + 30 * np.eye(3)[y] + np.random.default_rng(0).normal(0, 5, (6000, 3))
    net = nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax())
    whole, cut = (nl.Experiment(net, nl.Stream(x, y), batch_size=17) for _ in range(2))
    whole.train(2)
    cut.step(100)
    cut.train(1)
    cut.train(1)
    assert whole.evaluate()["accuracy"] > 0.99
    for name, weights in whole.weights.items():
        np.testing.assert_array_equal(cut.weights[name], weights)


CAP = 640 * 2**20  # NumPy, pandas, Arrow and Numba reserve about 450 MiB before any row is read.
COLUMNS, BATCH = 64, 2**14
BATCHES = 4 * CAP // (4 * COLUMNS * BATCH)

UNDER_THE_CAP = """
import resource, sys
import numpy as np
kind, folder, cap = sys.argv[1], sys.argv[2], int(sys.argv[3])
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
import nblab as nl
from tests.data.streams.test_training_on_streams import batches

try:
    np.ones(cap, np.uint8)
    sys.exit("The cap is not enforced.")
except MemoryError:
    pass
if kind == "memmap":
    stream = nl.Stream(np.load(f"{folder}/x.npy", "r"), np.load(f"{folder}/y.npy", "r"))
elif kind == "parquet":
    stream = nl.Stream(f"{folder}/rows.parquet", target="y")
else:
    stream = nl.Stream(batches)
exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax()), stream, batch_size=256)
exp.train(1)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(len(stream), exp.evaluate()["accuracy"], int(peak) * 1024)
"""


def batches():
    """Four times the cap, sorted by class."""
    noise = np.random.default_rng(0).standard_normal((BATCH, COLUMNS), np.float32)
    for number in range(BATCHES):
        label = 4 * number // BATCHES
        yield noise + 6 * (np.arange(COLUMNS) == label).astype(np.float32), np.full(BATCH, label)


def write_npy(folder):
    x = np.lib.format.open_memmap(folder / "x.npy", "w+", np.float32, (BATCHES * BATCH, COLUMNS))
    for number, (rows, _) in enumerate(batches()):
        x[number * BATCH : (number + 1) * BATCH] = rows
    np.save(folder / "y.npy", np.concatenate([y for _, y in batches()]))


def write_parquet(folder):
    names = [f"x{place}" for place in range(COLUMNS)] + ["y"]
    tables = (pa.table([*x.T, y], names) for x, y in batches())
    first = next(tables)
    with parquet.ParquetWriter(folder / "rows.parquet", first.schema, use_dictionary=False) as file:
        file.write_table(first)
        for table in tables:
            file.write_table(table)


@pytest.mark.full
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces RLIMIT_DATA on mmap.")
@pytest.mark.parametrize("kind", ["memmap", "parquet", "generator"])
def test_a_stream_four_times_the_memory_cap_trains_under_it(kind, tmp_path, root):
    """The limit refuses allocations; the peak also counts the mapped pages that it leaves out."""
    nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.samples.xor()).train(1)  # Compile out here.
    {"memmap": write_npy, "parquet": write_parquet, "generator": id}[kind](tmp_path)
    command = [sys.executable, "-c", UNDER_THE_CAP, kind, tmp_path, str(CAP)]
    try:
        rows, accuracy, peak = subprocess.check_output(command, cwd=root, timeout=300).split()
    finally:
        for file in tmp_path.iterdir():
            file.unlink()
    print(f"peak {int(peak) / 2**20:.0f} MiB")
    assert int(rows) * COLUMNS * 4 == 4 * CAP
    assert float(accuracy) > 0.99
    assert int(peak) < CAP
