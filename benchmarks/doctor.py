"""How often the doctor names a planted fault, whether its fixes help, and how long it takes.

python -m benchmarks.doctor [SEEDS]

The thresholds were set on the first tables with seeds 0 to 15. The fresh tables need
../shared/data. Errors are medians on test rows, squared, as a share of a guess's.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import nblab as nl
from tests.teaching.doctor.patients import FAULTS, fresh_tables, rates, tuning_tables, visits

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def by_fault(title, tables, seeds):
    table, lines = visits(tables, seeds), {}
    for fault in (*FAULTS, "nothing"):
        runs = table[table["planted"] == fault]
        treated = runs.dropna(subset="fixed")
        lines[fault] = {
            "runs": len(runs),
            "right": (runs["named"] == fault).sum(),
            "fixes": len(treated),
            "that help": (treated["fixed"] < treated["left alone"]).sum(),
            "left alone": treated["left alone"].median(),
            "fixed": treated["fixed"].median(),
            "median ms": 1000 * runs["seconds"].median(),
            "worst ms": 1000 * runs["seconds"].max(),
        }
    print(f"{title}, seeds {seeds[0]} to {seeds[-1]}")
    print(pd.DataFrame.from_dict(lines, orient="index").round(2).to_string(na_rep=""))
    print(", ".join(f"{name} {rate:.1%}" for name, rate in rates(table).items()), end="\n\n")


def by_size():
    """A net that is too small is the dearest to examine, since all else is ruled out first."""
    print("One examination")
    for rows, inputs, units in ((1_000, 10, 16), (10_000, 30, 64), (100_000, 100, 256)):
        x = np.random.default_rng(0).normal(size=(rows, inputs)).astype(np.float32)
        net = nl.Net(nl.Input(), nl.ReLU(units), nl.Tanh(1), nl.Softmax())
        exp = nl.Experiment(net, nl.Data(x, x[:, :5].argmax(axis=1)))
        began = time.perf_counter()
        exp.train(20)
        trained = time.perf_counter()
        verdict = nl.Doctor(exp).diagnosis.verdict
        print(
            f"  {rows:>7,} rows, {inputs}-{units}-1-5: {time.perf_counter() - trained:.2f} s after "
            f"{trained - began:.2f} s of training ({verdict})"
        )


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 2
    by_fault("The tables that it was tuned on", tuning_tables(), range(count))
    by_fault("The same tables, fresh seeds", tuning_tables(), range(100, 100 + count))
    if SHARED.is_dir():
        by_fault("Fresh tables", fresh_tables(SHARED), range(100, 100 + count))
    by_size()
