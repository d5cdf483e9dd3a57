"""Random mixes of gestures, Python, training, undo, rewinding and reopening.

After every step the canvas, the panels, the code, the file and the experiment must agree, and each
state that training has reached must still be within reach.
"""

import random
from contextlib import suppress

import numpy as np
import pytest

import nblab as nl
from nblab.ui.editor import net_edits, shared_draft
from nblab.ui.editor.scene import units
from tests.ui.editor.looking import assert_same_weights, blocks, fields
from tests.ui.panels import eventually

pytestmark = [
    pytest.mark.filterwarnings("error:.*(backup|conflict|not be saved)"),
    pytest.mark.filterwarnings("ignore:Only"),
]

KINDS = ["Tanh", "ReLU", "SGD", "Adam", "PCA", "Normalizer", "StepAnnealing", "LinearAnnealing"]


def as_bytes(weights):
    return {name: np.asarray(array).tobytes() for name, array in weights.items()}


class Session:
    def __init__(self, seed, labs):
        self.random, self.labs, self.trained = random.Random(seed), labs, []
        net = nl.Net(nl.Input(), nl.Tanh(4), nl.ReLU(3), nl.Softmax())
        nl.save(nl.Experiment(net, nl.samples.iris() | nl.PCA(3)), "work.nblab")
        self.lab = labs("work.nblab")

    @property
    def exp(self):
        return self.lab.experiment

    def any_block(self, role):
        return self.random.choice([key for key in blocks(self.lab) if role in key] or ["data"])

    def gesture(self):
        choose, layer = self.random.choice, self.any_block("layer:")
        name, values = choose(
            [
                ("add", {"kind": choose(KINDS), "onto": self.any_block("wire:")}),
                ("add", {"kind": "Sigmoid", "at": (50, 300)}),
                ("resize", {"blocks": [layer], "by": choose([-1, 2])}),
                ("resize", {"blocks": ["layer:tanh"], "by": choose([-1, 2])}),
                ("move", {"places": {layer: (self.random.randrange(300), 20)}}),
                ("nest", {"blocks": [layer]}),
                ("unnest", {"block": self.any_block("layer:nested")}),
                ("set_option", {"block": layer, "name": "name", "value": choose("abc")}),
                ("set_option", {"block": "optimizer", "name": "momentum", "value": "0.5"}),
                ("delete", {"blocks": [self.any_block(choose(["monitor:", "layer:sig", "step"]))]}),
            ]
        )
        if values.get("blocks") != ["data"]:
            self.lab.editor.do(name, **values)

    def python(self):
        exp, choose = self.exp, self.random.choice
        pcas = [each for each in exp.data.plugins if isinstance(each, nl.PCA)]
        choose(
            [
                lambda: exp.optimizer.set(learning_rate=choose([0.003, 0.02])),
                lambda: exp.net["tanh"].set(size=choose([3, 6])),
                lambda: exp.use(nl.CosineAnnealing((0.02, 0.005), epochs=4)),
                lambda: [each.set(components=choose([1, 2])) for each in pcas[-1:]],
                lambda: exp.branch(name=f"kept {len(exp.branches)}"),
                exp.randomize,
                exp.step,
            ]
        )()

    def train(self):
        self.exp.train(self.random.randint(1, 3))
        self.trained.append((self.exp.epoch, self.exp.history.iloc[-1], dict(self.exp.weights)))

    def undo(self):
        self.lab.editor.do("undo")

    def redo(self):
        self.lab.editor.do("redo")

    def rewind(self):
        self.exp.rewind(self.random.randint(0, self.exp.furthest))

    def reopen(self):
        before = blocks(self.lab)
        self.lab.close()
        self.lab = self.labs("work.nblab")
        assert blocks(self.lab) == before

    def check_the_screen(self):
        lab, exp = self.lab, self.exp
        to_three_digits = pytest.approx(exp.learning_rate, rel=5e-3)
        assert lab.controls.fields["Learning rate"].value == to_three_digits
        assert float(fields(lab, "optimizer")["Learning rate"]["value"]) == to_three_digits
        shown = blocks(lab)
        assert shown["optimizer"]["title"] == type(exp.optimizer).__name__
        monitors = sorted(each["title"] for key, each in shown.items() if "monitor:" in key)
        assert monitors == sorted(type(each).__name__ for each in exp.plugins)
        if not lab.bench.problems:
            assert net_edits.structure(lab.bench.net) == net_edits.structure(exp.net)
            in_force = exp.trainer.config.sources["data"].plugins
            assert repr(lab.bench.setup.data.plugins) == repr(exp.data.plugins) == repr(in_force)
            first = exp.net.layers[0].name
            assert shown[f"layer:{first}"]["detail"] == units(exp.prepared.train.x.shape[1:])

    def check_the_code(self):
        exec(self.lab.editor.do("whole_code")["code"], made := {})
        assert_same_weights(made["exp"].weights, self.exp.weights)
        assert made["exp"].learning_rate == self.exp.learning_rate

    def check_the_file(self):
        def facts(exp):
            branches = [(each.name, each.steps) for each in exp.branches]
            return exp.steps, exp.furthest, repr(exp.journal), branches

        with suppress(TimeoutError):
            eventually(lambda: facts(nl.load("work.nblab")) == facts(self.exp))
        assert facts(nl.load("work.nblab")) == facts(self.exp)
        assert_same_weights(nl.load("work.nblab").weights, self.exp.weights)

    def runs_that_hold(self, epoch, scores):
        """Nesting or renaming a layer changes no error, so more than one run may match."""
        tree, found = self.exp.tree(), []
        for run, held in [(self.exp, tree), *zip(self.exp.branches, tree.branches, strict=True)]:
            record = held.future or held.present
            if np.isin(scores["error"], record.history[record.history[:, 0] == epoch, 1]):
                found.append((run, record))
        assert found, f"Epoch {epoch} is lost."
        return found


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(n, marks=pytest.mark.full) for n in range(2, 30))]
)
def test_all_agree_and_nothing_is_lost(seed, labs, monkeypatch):
    monkeypatch.setattr(shared_draft, "_SAVE_S", 0.005)
    session = Session(seed, labs)
    actions = {
        "gesture": 5,
        "python": 3,
        "train": 4,
        "undo": 4,
        "redo": 2,
        "rewind": 3,
        "reopen": 1,
    }
    chosen = session.random.choices([*actions], [*actions.values()], k=40)
    for action in [*chosen[:20], "train", *chosen[20:]]:
        print(action)  # A failure shows the way to it.
        with suppress(ValueError):
            getattr(session, action)()
        session.lab.refresh()
        session.check_the_screen()
        session.check_the_code()
        session.check_the_file()
        runs = [session.runs_that_hold(epoch, scores) for epoch, scores, _ in session.trained]
    assert session.trained
    for holders, (epoch, _, weights) in zip(runs, session.trained, strict=True):
        replayed = (run.timeline.copy_at(epoch, record).weights for run, record in holders)
        assert as_bytes(weights) in map(as_bytes, replayed), f"Epoch {epoch} has other weights."
