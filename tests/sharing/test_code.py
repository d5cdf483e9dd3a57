"""Generated code gives the same bits, and reads as a person would type it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import nblab as nl
from tests.sharing.cases import ACTIONS, KINDS, acted, using
from tests.training.making import assert_same_run, regression, table


def rerun(exp, **variables):
    exec(nl.to_code(exp), variables)
    return variables["exp"]


def moons(**options):
    return nl.Experiment(
        nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax()), nl.samples.moons(), **options
    )


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.filterwarnings("ignore:.*left out")
def test_every_part_is_written_as_code(name):
    exp = using(name)
    exp.train(2)
    exp.step(2)
    x, y = exp.data.original_rows
    assert_same_run(rerun(exp, x=x, y=y, frame=x), exp)


@settings(max_examples=40, deadline=None)
@given(st.lists(st.sampled_from(ACTIONS), max_size=12))
@example(["exp.validation = 0.3", "exp.step(3)"] * 2)
@example(["exp.step(3)", "exp.data = exp.data", "exp.step(3)", "exp.training_rows = 20"])
def test_any_series_of_actions_is_replayed(actions):
    exp = acted(actions)
    assert_same_run(rerun(exp), exp)


def test_it_is_short():
    exp = moons()
    exp.net = nl.Net(nl.Input(), nl.ReLU(6), nl.Softmax())
    exp.optimizer = nl.SGD()
    exp.momentum = 0.5
    exp.train(3)
    exp.train(4)
    exp.step(2)
    for rate in (0.2, 0.3, 0.4):
        exp.learning_rate = rate
    exp.train(5)
    assert nl.to_code(exp).splitlines() == [
        "import nblab as nl",
        "",
        "data = nl.samples.moons()",
        "net = nl.Net(nl.Input(), nl.ReLU(6), nl.Softmax())",
        "exp = nl.Experiment(net, data, optimizer=nl.SGD(momentum=0.5))",
        "exp.train(epochs=7)",
        "exp.step(2)",
        "exp.learning_rate = 0.4",
        "exp.train(epochs=5)",
    ]
    assert_same_run(rerun(exp), exp)


def test_a_net_that_is_chosen_after_a_plugin_is_still_written_once():
    exp = moons()
    exp.use(nl.LinearAnnealing((0.1, 0.01)))
    exp.net = nl.Net(nl.Input(), nl.ReLU(6), nl.Softmax())
    exp.train(2)
    assert nl.to_code(exp).count("nl.Net") == 1
    assert_same_run(rerun(exp), exp)


def test_knobs_turned_from_another_thread_fall_on_the_same_steps():
    exp = moons(batch_size=3)
    exp.start(10**9)
    for turn in range(12):
        exp.wait(0.002)
        exp.set(batch_size=3 + turn % 4)
        exp.learning_rate = 0.01 / (1 + turn)
    exp.stop()
    assert_same_run(rerun(exp), exp)


def test_a_world_that_was_reloaded_is_written_too():
    net = nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax())
    exp = nl.Experiment(net, nl.CartPole(episodes=2, rows=40), batch_size=8)
    exp.step(2)
    exp.reload()
    exp.train(1)
    assert_same_run(rerun(exp), exp)


def test_what_macros_do_at_starts_and_stops_is_done_once():
    exp = moons()
    exp.macro(lambda exp: exp.add_noise(0.1), on="start")
    exp.macro(lambda exp: exp.epoch % 3 or exp.stop())
    for _ in range(3):
        exp.train(2)
    assert exp.epoch == 5
    assert_same_run(rerun(exp), exp)


def test_rows_in_memory_go_by_their_own_names_and_a_checksum():
    inputs, answers, _ = table()
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), nl.Data(inputs, answers))
    exp.train(2)
    code = nl.to_code(exp)
    assert "nl.Data(inputs, answers)" in code
    assert len(code) < 400
    with pytest.raises(ValueError, match="checksum"):
        exec(code, {"inputs": inputs, "answers": answers + (np.arange(90) == 7)})
    assert "nl.Data(x, y)" in nl.to_code(regression())


def test_a_file_that_changed_before_a_reload_is_noticed(tmp_path):
    (file := tmp_path / "a.csv").write_text("a,b\n1,2\n3,5\n")
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), nl.read(file, "b"))
    exp.train(1)
    exp.reload()
    assert "exp.reload()" in nl.to_code(exp)
    assert_same_run(rerun(exp), exp)
    file.write_text("a,b\n1,2\n3,6\n")
    exp.reload()
    with pytest.raises(ValueError, match="checksum"):
        rerun(exp)


def test_names_stay_text(tmp_path):
    names = ['it\'s "so"', "<script>alert(1)</script>", "=1+1", "'); raise SystemExit #\n\\"]
    x, y, _ = table()
    frame = pd.DataFrame(x, columns=names).assign(**{"{0}": np.where(y > 300, *names[2:])})
    data = nl.Data(frame, target="{0}", inputs=names) | nl.Log(columns=names[3])
    net = nl.Net(nl.Input(), nl.Tanh(3, name=names[3]), nl.Softmax(name=names[0]))
    exp = nl.Experiment(net, nl.Switch({names[0]: data, names[3]: data | nl.Standardize()}))
    exp.step(2)
    exp.net[names[3]].size = 4
    exp.net.connect("input", names[0], nl.Full(name=names[1]))
    exp.weights[names[1]] = 0.1
    exp.data.select(names[3])
    exp.step(2)
    nl.save(exp, tmp_path / "a.nblab")
    for each in (exp, nl.load(tmp_path / "a.nblab")):
        assert_same_run(rerun(each, frame=frame), exp)


def test_any_net_is_written_with_its_names():
    inner = nl.Net(nl.Input(), nl.Tanh(2), nl.Tanh(2))
    inner.connect("input", "tanh2")
    net = nl.Net(nl.Input(3), nl.Tanh(2), nl.Tanh(3), nl.Nested(inner), nl.Linear(1))
    net.remove("tanh")
    net.connect("input", "tanh2", nl.Delayed(2))
    net.output = "nested"
    exec(nl.to_code(net), made := {})
    assert (made["net"].sizes(), made["net"].output.name) == (net.sizes(), "nested")
    assert repr(made["net"].links) == repr(net.links)
    assert len(made["net"]["nested"].net.links) == 3
