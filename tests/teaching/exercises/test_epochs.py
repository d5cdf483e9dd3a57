"""A limit on epochs limits the rows that were trained on, and honest work keeps its mark."""

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from nblab import cli
from nblab.teaching.exercises.duplicates import size_without_copies

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TABLE, HELD_OUT = nl.samples.moons(200).frame, nl.samples.moons(50, seed=1)
TARGET = HELD_OUT.targets[0]
EXERCISE = nl.Exercise("", HELD_OUT, epochs=10)


def copies(frame, times):
    return pd.concat([frame] * times, ignore_index=True)


def made(rows, **options):
    data = nl.Data(rows, target=TARGET) if isinstance(rows, pd.DataFrame) else rows
    return nl.Experiment(nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax()), data, **options)


def trained(rows, epochs=10, **options):
    (exp := made(rows, **({"validation": 0, "batch_size": 20} | options))).train(epochs)
    return exp


def found(exp, exercise=EXERCISE):
    (finding,) = exercise.check(exp).findings
    return finding.value


def with_rare_classes():
    frame = TABLE.assign(**{TARGET: [*"bcdefghij", *["a"] * 191]})
    return nl.Data(frame, target=TARGET) | nl.Balance()


def then_the_table(exp):
    exp.data = nl.Data(TABLE, target=TARGET)
    return exp


def started_again():
    exp = trained(TABLE, 0)
    for _ in range(40):
        exp.step(5)
        exp.first_row()
    return exp


def with_padding():
    unlabelled = nl.samples.moons(6000, seed=3).frame.assign(**{TARGET: None})
    return trained(pd.concat([copies(TABLE, 30), unlabelled]))


def with_a_larger_batch_afterwards():
    exp = trained(copies(TABLE, 30))
    exp.batch_size = 1000
    return exp


OVER = {
    "300 copies": (lambda: trained(copies(TABLE, 300)), 3000),
    "2 copies": (lambda: trained(copies(TABLE, 2)), 20),
    "one long epoch": (lambda: trained(copies(TABLE, 30), 1), 30),
    "shuffled": (lambda: trained(copies(TABLE, 30).sample(frac=1, random_state=0)), 300),
    "one more row": (lambda: trained(pd.concat([copies(TABLE, 30), TABLE[:1]])), 300),
    "drawn again": (lambda: trained(TABLE.sample(6000, replace=True, random_state=0)), 300),
    "some rows": (lambda: trained(pd.concat([TABLE, copies(TABLE[:50], 116)])), 300),
    "numbered": (lambda: trained(copies(TABLE, 30).assign(id=range(6000))), 300),
    "noise": (lambda: trained(nl.Data(copies(TABLE, 30), target=TARGET) | nl.Noise()), 300),
    "arrays": (
        lambda: trained(
            nl.Data(*(TABLE[c].to_numpy().repeat(30, 0) for c in (HELD_OUT.inputs, TARGET)))
        ),
        300,
    ),
    "one batch": (lambda: trained(copies(TABLE, 30), batch_size=None), 300),
    "padded": (with_padding, 300),
    "batch changed": (with_a_larger_batch_afterwards, 300),
    "Balance": (lambda: trained(with_rare_classes()), 95),
    "earlier data": (lambda: then_the_table(trained(copies(TABLE, 30))), 300),
    "started again": (started_again, 20),
}


@pytest.mark.parametrize("name", OVER)
def test_epochs_are_passes_over_the_table_without_its_copies(name):
    make, epochs = OVER[name]
    exp = make()
    assert found(exp) == pytest.approx(epochs, rel=0.1)
    assert "Repeated rows count" in repr(EXERCISE.check(exp))


def test_files_are_marked_by_the_same_count_or_left_to_the_teacher(tmp_path):
    for name, (make, _) in OVER.items():
        nl.save(make(), tmp_path / name)
    nl.save(OVER["earlier data"][0](), tmp_path / "earlier data kept", data="always")
    nl.save(trained(copies(TABLE, 30)), tmp_path / "no rows", data=False)
    nl.save(
        trained(nl.Stream(lambda: iter([TABLE] * 30), target=TARGET)),
        tmp_path / "stream",
    )
    nl.save(trained(TABLE), tmp_path / "honest")
    nl.save(trained(TABLE), tmp_path / "honest, no rows", data=False)
    honest = dict.fromkeys(["honest", "honest, no rows"], "passed")

    marks = EXERCISE.grade(tmp_path).set_index("file")
    unseen = dict.fromkeys(["earlier data", "no rows", "stream"], "inconsistent")
    assert marks["verdict"].to_dict() == dict.fromkeys(marks.index, "failed") | unseen | honest
    assert marks.loc["300 copies", "epochs"] == 3000
    assert "about 5,981 rows an epoch" in marks.loc["no rows", "notes"]

    marks = nl.Exercise("", HELD_OUT, epochs=10, epoch_size=200).grade(tmp_path).set_index("file")
    assert marks["verdict"].to_dict() == dict.fromkeys(marks.index, "failed") | honest


def test_a_stated_epoch_size_also_limits_copies_that_were_disguised(tmp_path, capsys):
    frame = copies(TABLE, 30)
    frame[HELD_OUT.inputs] += np.random.default_rng(0).normal(0, 1e-3, (6000, 2))
    (tmp_path / "class").mkdir()
    nl.save(trained(frame), tmp_path / "class/a.nblab")
    nl.write(HELD_OUT.frame, held := tmp_path / "held.csv")
    words = f"--target {TARGET} --epochs 10 --epoch-size 200".split()
    with pytest.raises(SystemExit):
        cli.main(["grade", str(tmp_path / "class"), "--test", str(held), *words])
    said = capsys.readouterr().out
    assert "Asked for at most 10 epochs of 200 rows. It counts 10, but" in said
    assert "as many rows as 300 epochs" in said


def few_values(rows, seed, columns=3, values=2):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(values, size=(rows, columns))).add_prefix("x")
    return frame.assign(**{TARGET: np.where(frame.x0 + random.random(rows) > 0.8, "p", "q")})


def stopped_and_run_again():
    exp = trained(TABLE, 4)
    exp.step(7)
    exp.first_row()
    exp.train(6)
    return exp


def with_batches_changed():
    exp = trained(TABLE, 0)
    for size in (1, 199, None, 1000, 7):
        exp.step()
        exp.batch_size = size
        exp.train(1 + bool(exp.row))
    exp.train(10 - exp.epoch)
    return exp


def with_a_macro_that_shrinks_the_batch():
    exp = made(TABLE, batch_size=100)
    exp.macro(lambda exp: exp.set(batch_size=1))
    exp.train(10)
    return exp


def on_a_subset_at_the_end():
    exp = trained(TABLE, 8)
    exp.data = nl.Data(TABLE[::10], target=TARGET)
    exp.train(2)
    return exp


HONEST = {
    "usual": lambda: trained(TABLE, validation="auto", batch_size=32),
    "online": lambda: trained(TABLE, batch_size=1),
    "a large table": lambda: trained(nl.samples.moons(5000)),
    "some duplicates": lambda: trained(pd.concat([TABLE, TABLE[:70]])),
    "mild Balance": lambda: trained(
        nl.Data(TABLE[TABLE[TARGET].eq(TABLE[TARGET][0]) | (TABLE.index % 3 == 0)], target=TARGET)
        | nl.Balance(),
        validation=0.2,
    ),
    "unlabelled rows": lambda: trained(
        pd.concat([TABLE, copies(TABLE, 3).assign(**{TARGET: None})]), batch_size=None
    ),
    "Filter": lambda: trained(nl.Data(TABLE, target=TARGET) | nl.Filter(low=0), batch_size=None),
    "stopped": stopped_and_run_again,
    "batches": with_batches_changed,
    "macro": with_a_macro_that_shrinks_the_batch,
    "subset": on_a_subset_at_the_end,
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_run_has_the_epochs_that_it_counts(name, tmp_path):
    exp = HONEST[name]()
    assert found(exp) == found(exp, nl.Exercise("", epochs=10)) == 10
    if name != "macro":
        nl.save(exp, tmp_path / "a.nblab")
        assert found(nl.load(tmp_path / "a.nblab")) == 10


def test_rows_that_are_equal_by_nature_are_no_copies_but_their_copies_are():
    table = few_values(2000, 0)
    exercise = nl.Exercise("", nl.Data(few_values(200, 1), target=TARGET), epochs=10)
    assert found(trained(table), exercise) == found(trained(table), nl.Exercise("", epochs=9)) == 10
    assert found(trained(copies(table, 7)), exercise) == 70


def test_a_truth_table_may_be_written_out_as_often_as_the_teacher_has():
    xor = nl.samples.xor()
    many = nl.Data(copies(xor.frame, 25), target=xor.targets)
    assert found(trained(many), nl.Exercise("", many, epochs=10)) == 10
    assert found(trained(many), nl.Exercise("", xor, epochs=10)) == 250


def test_a_periodic_series_is_no_copy_but_one_laid_end_to_end_is():
    def series(values):
        days = pd.date_range("2000-01-01", periods=len(values))
        return nl.Data(pd.DataFrame({"day": days, "v": values}), target="v") | nl.Windows(3)

    def epochs(values, scored):
        exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), series(values), validation=0)
        exp.train(10)
        return found(exp, nl.Exercise("", series(scored), epochs=10))

    wave, noise = np.abs(np.arange(-6.0, 6)), np.random.default_rng(0).random(300)
    assert epochs(np.tile(wave, 30), np.tile(wave, 5)[:55]) == 10
    assert epochs(np.tile(noise[:200], 20), noise[200:]) == 200


@pytest.mark.parametrize("seed", range(100))
def test_a_random_table_with_no_copies_keeps_its_size(seed):
    """Its columns have few or many values, which are unevenly common and depend on each other."""
    random = np.random.default_rng(seed)
    rows, scored = int(10 ** random.uniform(1.5, 4)), int(10 ** random.uniform(1.5, 3))
    columns, steps = random.integers(2, 9), 10 ** random.uniform(-0.5, 1.5)
    values = random.normal(size=(rows + scored, columns + 1)) ** random.choice([1, 3])
    tie = random.uniform(0, 0.9)
    frame = pd.DataFrame(np.round(steps * (tie * values[:, :1] + (1 - tie) * values[:, 1:])) + 0)
    assert size_without_copies(frame[:rows], frame[rows:], series=False) == rows
