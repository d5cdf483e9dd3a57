"""Users' own blocks, monitors, macros and functions, in files and in generated code."""

import math
import threading

import nbformat
import numpy as np
import pytest

import nblab as nl
from nblab.sharing.format import archive
from tests.as_a_user import run_notebook
from tests.training.making import assert_same_run, regression, table

FLOOR = 0.001


def lowered(rate):
    return max(FLOOR, rate * math.sqrt(0.8))


class Counting(nl.Monitor):
    """Its result depends on what it has seen."""

    def attached(self, experiment):
        self.seen = []

    def on_epoch(self, experiment):
        self.seen.append(experiment.latest["error"])
        experiment.momentum = 1 / (1 + len(self.seen))


class Centred(nl.Plugin):
    def learn(self, values):
        return {"middle": np.float32(np.median(values))}

    def apply(self, values, state):
        return values - state["middle"]


def with_own_code():
    class Funnel(nl.Composite):
        width = nl.Option(4, help="Units.")

        def net(self):
            return nl.Net(nl.Input(), nl.Tanh(self.width), nl.Tanh(2))

    class Wide(Funnel):
        width = nl.Option(6, help="Units.")

    x, y, _ = table()
    power = 0.5
    data = nl.Data(x, y) | nl.Apply(lambda v: v**power) | nl.Apply(lambda v: v + 1) | Centred()
    exp = nl.Experiment(nl.Net(nl.Input(), Wide(), nl.Linear()), data)
    exp.use(Counting())

    @exp.macro(every=2)
    def calm(exp):
        exp.learning_rate = lowered(exp.learning_rate)

    exp.train(3)
    return exp, {"x": x, "y": y}


def test_code_runs_only_with_trust_and_the_refusal_names_it(tmp_path):
    exp, rows = with_own_code()
    nl.save(exp, path := tmp_path / "a.nblab")
    with pytest.raises(ValueError, match="trust=True") as refusal:
        nl.load(path)
    for name in ("Wide", "Funnel", "Centred", "Counting", "calm", "lowered", "<lambda>"):
        assert name in str(refusal.value)
    nl.save(nl.load(path, trust=True), path)
    loaded = nl.load(path, trust=True)
    for each in (exp, loaded):
        each.train(4)
    assert_same_run(loaded, exp)
    for each in (exp, loaded):
        exec(nl.to_code(each), made := dict(rows))
        assert_same_run(made["exp"], exp)


def test_nothing_is_run_before_the_refusal(tmp_path):
    source = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    shared = [{"$": "definition", "name": "<lambda>", "source": source, "names": {}}]
    document = {"content": {"$": "shared", "place": 0}, "shared": shared}
    archive.write(path := tmp_path / "a.nblab", document, {})
    with pytest.raises(ValueError, match="trust=True"):
        nl.load(path)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(ValueError, match="holds no experiment"):
        nl.load(path, trust=True)
    assert (tmp_path / "ran").exists()


def test_what_cannot_be_saved_is_named(tmp_path):
    exp, lock = regression(), threading.Lock()
    plugin = exp.use(Counting())
    plugin.lock = lock
    with pytest.warns(UserWarning, match="Counting's lock is a lock"):
        nl.save(exp, tmp_path / "a.nblab")
    exp.remove(plugin)
    macro = exp.macro(lambda exp: lock.locked())
    exp.train(2)
    assert "First define x, y, lock" in nl.to_code(exp)
    exp.use(nl.Checkpoint(tmp_path / "a.nblab"))
    for refused in (exp.train, lambda: nl.save(exp, tmp_path / "a.nblab")):
        with pytest.raises(ValueError, match="<lambda> uses lock"):
            refused()
    exp.remove(macro)
    with pytest.warns(UserWarning, match="cannot be replayed"):
        nl.save(exp, tmp_path / "a.nblab")
    assert_same_run(loaded := nl.load(tmp_path / "a.nblab", trust=True), exp)
    with pytest.raises(ValueError, match="cannot be replayed"):
        loaded.rewind(1)


def test_data_that_a_macro_names_goes_with_it(tmp_path):
    data = nl.samples.moons(60, seed=3)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.samples.moons())
    exp.macro(lambda exp: exp.optimizer.set(learning_rate=exp.evaluate(data)["rmse"] / 9))
    nl.save(exp, tmp_path / "a.nblab")
    loaded = nl.load(tmp_path / "a.nblab", trust=True)
    for each in (exp, loaded):
        each.train(3)
    exec(nl.to_code(exp), made := {})
    assert_same_run(loaded, exp)
    assert_same_run(made["exp"], exp)


@pytest.mark.full
def test_what_was_defined_in_cells_opens_in_a_fresh_kernel(tmp_path):
    first = [
        "import numpy as np\nimport nblab as nl",
        "class Soft(nl.Layer):\n    @nl.formula\n    def value(x):\n        return np.tanh(x) + x",
        "class Softer(Soft):\n    gain = 0.5",
        "exp = nl.Experiment(nl.Net(nl.Input(), Softer(4), nl.Softmax()), nl.samples.moons())",
        "@exp.macro(every=2)\ndef calm(_):\n    exp.learning_rate *= 0.5",
        "exp.step(25); nl.save(exp, 'a.nblab'); exp.step(40); np.savez('w', **exp.weights)",
        "open('made.py', 'w').write(nl.to_code(exp))",
    ]
    second = [
        "import numpy as np, nblab as nl\nold = nl.load('a.nblab', trust=True); old.step(40)",
        "np.testing.assert_equal(dict(old.weights), dict(np.load('w.npz')))",
        "exec(open('made.py').read())",
        "np.testing.assert_equal(dict(exp.weights), dict(np.load('w.npz')))",
    ]
    (folder := tmp_path / "work").mkdir()
    for name, cells in (("first", first), ("second", second)):
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        nbformat.write(notebook, folder / f"{name}.ipynb")
        (home := tmp_path / name).mkdir()
        run_notebook(folder / f"{name}.ipynb", home)
