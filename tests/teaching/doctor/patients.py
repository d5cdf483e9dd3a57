"""Seeded runs for the doctor to examine: healthy ones, and ones with a planted fault.

Nothing here asks the doctor what is broken. Errors are squared, as a share of a guess's, on
validation rows and on test rows that no experiment is given.

- A healthy run is a sensible recipe that ends within `NEAR` of the best recipe for its rows.
- A broken run is a healthy one with one thing changed, that ends `WORSE` than it on both kinds of
  rows. A planted fault that does no harm is no fault, and is left out.
- An overfitted run is held against itself at its best epoch. Shuffled targets always count.
"""

import copy
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import nblab as nl

NEAR, WORSE = 0.05, 0.15

RECIPES = [
    (nl.Adam(0.01), nl.Tanh, (16,)),
    (nl.Adam(0.003), nl.ReLU, (24, 16)),
    (nl.SGD(0.03, momentum=0.9), nl.Tanh, (12, 12)),
    (nl.SGD(0.1), nl.ReLU, (24,)),
    (nl.RMSProp(0.003), nl.Softsign, (16, 8)),
    (nl.Adam(0.02), nl.Sigmoid, (16,)),
    (nl.RProp(), nl.Tanh, (10,)),
]


def _sample(data):
    return data.frame.dropna().rename(columns={data.targets[0]: "target"})


def _arrays(x, y, classes):
    frame = pd.DataFrame(x).add_prefix("x")
    return frame.assign(target=[f"class {each}" for each in y] if classes else y)


def _proben(shared, name, inputs, classes=True):
    x, y = np.hsplit(np.loadtxt(shared / f"proben1/{name}.dt", skiprows=7), [inputs])
    return _arrays(x, y.argmax(axis=1) if classes else y[:, 0], classes)


def tuning_tables():
    """The tables that the doctor's thresholds were set on, each with its epochs."""
    from sklearn import datasets

    return {
        "moons": (_sample(nl.samples.moons(600, noise=0.2)), 100),
        "circle": (_sample(nl.samples.circle(600, noise=0.1)), 60),
        "penguins": (_sample(nl.samples.penguins()), 40),
        "wine": (_arrays(*datasets.load_wine(return_X_y=True), True), 50),
        "hills": (_sample(nl.samples.playground("hills", 600, noise=0.05)), 150),
        "friedman": (_arrays(*datasets.make_friedman1(700, noise=1, random_state=0), False), 80),
        "diabetes": (_arrays(*datasets.load_diabetes(return_X_y=True, scaled=False), False), 20),
    }


def fresh_tables(shared):
    """Tables that played no part in setting the thresholds."""
    cars = nl.read(shared / "tables/auto-mpg.data").frame.drop(columns="x8").dropna()
    concrete = nl.read(shared / "tables/concrete.xls").frame.to_numpy(float)
    titanic = pd.read_csv(shared / "classic/titanic.csv")
    aboard = titanic[["pclass", "sex", "age", "sibsp", "parch", "fare"]]
    aboard = aboard.assign(target=titanic["survived"].map({0: "no", 1: "yes"})).dropna()
    monks = np.loadtxt(shared / "classic/monks-1.test", delimiter=",")
    return {
        "cars": (cars.rename(columns={"x0": "target"}), 50),
        "concrete": (_arrays(concrete[:, :-1], concrete[:, -1], False), 80),
        "building": (_proben(shared, "building1", 14, classes=False)[::4], 50),
        "titanic": (aboard, 25),
        "cancer": (_proben(shared, "cancer1", 9), 25),
        "card": (_proben(shared, "card1", 51), 10),
        "monks": (_arrays(monks[:, 1:], monks[:, 0], True), 200),
        "spirals": (_sample(nl.samples.spirals(600)), 200),
        "digits": (_sample(nl.samples.digits())[:800].astype({"target": str}), 20),
    }


@dataclass(frozen=True)
class Plan:
    """All that makes a run."""

    rows: pd.DataFrame
    """Shuffled: 55% for training, 25% for validation and 20% for the test."""
    epochs: int
    seed: int
    optimizer: nl.Optimizer
    kind: type
    hidden: tuple
    scale: str | None = "auto"
    training_rows: int | None = None
    tamper: object = None

    def part(self, first, last):
        rows = self.rows[int(first * len(self.rows)) : int(last * len(self.rows))]
        return nl.Data(rows if first else rows[: self.training_rows], "target", scale=self.scale)

    @property
    def classes(self):
        return not pd.api.types.is_numeric_dtype(self.rows["target"])

    def run(self):
        output = nl.Softmax() if self.classes else nl.Linear()
        net = nl.Net(nl.Input(), *map(self.kind, self.hidden), output)
        settings = {"optimizer": self.optimizer, "seed": self.seed}
        exp = nl.Experiment(net, self.part(0, 0.55), validation=self.part(0.55, 0.8), **settings)
        if self.tamper:
            self.tamper(exp)
        return trained(exp, self.epochs)

    def error(self, exp, part):
        """From `predict` and the table itself."""
        rows = self.part(*{"validation": (0.55, 0.8), "test": (0.8, 1)}[part]).frame
        with np.errstate(all="ignore"):
            said = exp.predict(rows.drop(columns="target"), probabilities=self.classes)
            actual = rows["target"]
            if self.classes:
                actual = actual.to_numpy()[:, None] == said.columns.to_numpy()
            actual, said = np.asarray(actual, float), np.asarray(said, float)
            error = np.mean((said - actual) ** 2) / np.mean(actual.var(axis=0))
        return error if np.isfinite(error) else np.inf

    def errors(self, exp):
        return np.array([self.error(exp, "validation"), self.error(exp, "test")])


def trained(exp, epochs):
    with suppress(nl.DivergenceError):
        exp.train(epochs)
    return exp


def _at_rate(plan, factor):
    optimizer = plan.optimizer.copy()
    optimizer.learning_rate *= factor
    return replace(plan, optimizer=optimizer)


def _unscaled(plan, random):
    """Each input in units of its own. A numeric target is scaled, so the inputs are to blame."""
    rows = plan.rows.copy()
    for name, column in plan.rows.select_dtypes("number").items():
        standard = (column - column.mean()) / (column.std() or 1)
        unit, offset = 10 ** random.uniform(0, 3), random.uniform(0, 6)
        rows[name] = standard if name == "target" else unit * (standard + offset)
    return replace(plan, rows=rows, scale=None)


def _saturated(plan, random):
    def enlarge(exp):
        exp.weights.update({n: w * factor for n, w in exp.weights.items() if "input" in n})

    factor, amplitude = random.uniform(50, 300), random.uniform(8, 30)
    tamper = enlarge if random.random() < 0.5 else lambda exp: exp.add_noise(amplitude)
    return None if plan.kind is nl.ReLU else replace(plan, tamper=tamper)


def _dead(plan, random):
    def sink(exp):
        biases = np.full(plan.hidden[0], -random.uniform(5, 20))
        biases[: random.integers(3)] = 0
        exp.weights["relu bias"] = biases

    return replace(plan, tamper=sink) if plan.kind is nl.ReLU else None


def _overfitted(plan, random):
    """Few rows, some with another row's target, a large net and a long run."""
    rows, few = plan.rows.copy(), min(int(random.integers(60, 140)), len(plan.rows) // 2)
    noisy = random.choice(few, int(few * random.uniform(0.2, 0.4)), replace=False)
    rows.loc[noisy, "target"] = rows["target"][random.permutation(noisy)].to_numpy()
    return replace(plan, rows=rows, training_rows=few, hidden=(48, 48), epochs=400)


def _shuffled(plan, random):
    targets = plan.rows["target"].to_numpy()[random.permutation(len(plan.rows))]
    return replace(plan, rows=plan.rows.assign(target=targets))


FAULTS = {
    "rate too high": lambda plan, random: _at_rate(plan, 10 ** random.uniform(1.3, 3)),
    "rate too low": lambda plan, random: _at_rate(plan, 10 ** -random.uniform(1.5, 3.5)),
    "unscaled inputs": _unscaled,
    "saturated units": _saturated,
    "dead units": _dead,
    "vanishing gradients": lambda plan, random: replace(
        plan, kind=nl.Sigmoid, hidden=(plan.hidden[-1],) * int(random.integers(5, 10))
    ),
    "overfitting": _overfitted,
    "too little capacity": lambda plan, random: replace(
        plan, hidden=[(), (1,), (1,), (2,)][random.integers(4)]
    ),
    "no better than the baseline": _shuffled,
}


@dataclass(frozen=True)
class Patient:
    table: str
    fault: str | None
    plan: Plan
    exp: nl.Experiment

    def after(self, fix):
        """The test error after training for as long again, with a fix or with None."""
        twin = copy.deepcopy(self.exp)
        if fix:
            fix.apply(twin)
        return self.plan.error(trained(twin, self.plan.epochs), "test")

    def __repr__(self):
        plan = self.plan
        net = f"{plan.kind.__name__}{plan.hidden}"
        return f"{self.fault or 'healthy'}: {self.table}, {net}, {plan.optimizer}, seed {plan.seed}"


def _is_broken(fault, plan, exp, healthy_errors):
    if fault == "no better than the baseline":
        return True
    if fault == "overfitting":
        if exp.failure:
            return False
        healthy_errors = plan.errors(exp.branch(int(exp.history["validation_error"].idxmin())))
    return healthy_errors.max() < 0.8 and (plan.errors(exp) > healthy_errors + WORSE).all()


def patients(tables, seeds, tries=3):
    """For each table and seed: its healthy runs, and each fault in the first of them it harms."""
    for table, (frame, epochs) in tables.items():
        for seed in seeds:
            random = np.random.default_rng([seed, zlib.crc32(table.encode())])
            rows = frame.iloc[random.permutation(len(frame))].reset_index(drop=True)
            runs = [(plan := Plan(rows, epochs, seed, *recipe), plan.run()) for recipe in RECIPES]
            runs = [(plan, exp, plan.errors(exp)) for plan, exp in runs]
            best = min(errors.mean() for *_, errors in runs)
            healthy = [run for run in runs if run[2].mean() <= best + NEAR]
            yield from (Patient(table, None, plan, exp) for plan, exp, _ in healthy)
            for fault, plant in FAULTS.items():
                order = (healthy[place] for place in random.permutation(len(healthy)))
                planted = [(p, errors) for plan, _, errors in order if (p := plant(plan, random))]
                for plan, errors in planted[:tries]:
                    if _is_broken(fault, plan, exp := plan.run(), errors):
                        yield Patient(table, fault, plan, exp)
                        break


def visits(tables, seeds):
    """A row for each patient: what was planted, what was named, and the errors that followed."""
    rows = []
    for patient in patients(tables, seeds):
        began = time.process_time()
        diagnosis = nl.Doctor(patient.exp).diagnosis
        row = {"planted": patient.fault or "nothing", "named": diagnosis.fault or "nothing"}
        row |= {"seconds": time.process_time() - began, "patient": repr(patient)}
        if patient.fault and diagnosis.fix:
            row |= {"left alone": patient.after(None), "fixed": patient.after(diagnosis.fix)}
        rows.append(row)
    return pd.DataFrame(rows)


def rates(table):
    """Of the broken runs, those named; of the healthy, those alarmed; of fixes, those that help."""
    broken, treated = table.query("planted != 'nothing'"), table.dropna(subset="fixed")
    return {
        "named": (broken["named"] == broken["planted"]).mean(),
        "alarms": (table.query("planted == 'nothing'")["named"] != "nothing").mean(),
        "helped": (treated["fixed"] < treated["left alone"]).mean(),
    }
