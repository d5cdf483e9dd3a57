"""Blanks, marks, stepping and refusals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nblab as nl
from nblab.teaching.worksheet import unsuited
from tests.teaching.worksheet.reading import calculated
from tests.ui import experiments


def xor(seed=0, optimizer=None):
    net = nl.Net(nl.Input(), nl.Sigmoid(2), nl.Sigmoid())
    exp = nl.Experiment(net, nl.samples.xor(), optimizer=optimizer or nl.SGD(0.5), seed=seed)
    exp.add_noise(0.5)
    return exp


@given(st.integers(0, 999), st.integers(0, 3), st.sampled_from([nl.SGD(2, 0.5), nl.Adam()]))
def test_working_from_the_page_and_ones_own_rounded_answers_is_right(seed, row, optimizer):
    exp = xor(seed, optimizer)
    exp.step(seed % 4)
    sheet = nl.Worksheet(exp, row, blanks="all")
    known = {}
    for name, line in sheet.lines.items():
        if line.term is None:
            known[line.symbol] = calculated(repr(line).partition(" = ")[2])
            continue
        formula = repr(line).split(" = ")[1]
        for symbol in sorted(line.symbols.values(), key=len, reverse=True):
            formula = formula.replace(symbol, f"({known[symbol]!r})")
        known[line.symbol] = float(f"{calculated(formula):.4g}")
        assert sheet.check({name: known[line.symbol]}), (line, known[line.symbol])
    assert sheet.check()
    assert "___" not in repr(sheet)


@given(st.integers(0, 999), st.sampled_from([0.9, 1.06, 2, -1]))
def test_an_answer_that_is_well_off_is_never_right(seed, factor):
    sheet = nl.Worksheet(xor(seed), 3)
    for name, line in sheet.lines.items():
        if line.term:
            assert not sheet.check({name: factor * line.value}), line


@pytest.mark.parametrize(
    ("name", "slip", "hint"),
    [
        ("da5", "t5 - a5", "not the sign"),
        ("delta5", "da5", "forgot to multiply by the slope f′(z₅)"),
        ("z3", "w13 * x1 + w23 * x2", "left out the bias b₃"),
        ("z5", "w35 * z3 + w45 * a4 + b5", "Use the output a₃, not the sum z₃"),
        ("a3", "z3", "yet to go through"),
        ("a3", "1 / (1 + np.exp(z3))", "minus before"),
        ("L", "(a5 - t5) ** 2", "forgot to multiply by 0.5"),
        ("new_w35", "w35 + 0.5 * dw35", "is taken away"),
        ("new_w35", "w35 - dw35", "forgot to multiply by the learning rate η"),
        ("new_w35", "w35", "left out η · ∂L/∂w₃₅"),
        ("a5", "a5 * 1.01", "Close"),
        ("a5", "17", "Not yet"),
    ],
)
def test_a_common_slip_is_named(name, slip, hint):
    sheet = nl.Worksheet(xor(), 3, blanks=name)
    answer = eval(slip, {"np": np} | {n: line.shown for n, line in sheet.lines.items()})
    marks = sheet.check({name: round(float(answer), 4)})
    assert not marks
    assert hint in marks[name].hint
    assert hint in repr(sheet)


def test_the_old_weight_does_not_pass_for_the_new_one_after_a_small_step():
    sheet = nl.Worksheet(xor(optimizer=nl.SGD(0.004)), 3)
    old, new = sheet["w35"].shown, sheet["new_w35"].shown
    assert 1.5e-4 < abs(new - old) < 3.5e-4
    assert (bool(sheet.check(new_w35=old)), bool(sheet.check(new_w35=new))) == (False, True)


def test_a_mistake_that_is_carried_on_is_traced_back():
    sheet = nl.Worksheet(xor(), 3, blanks="backward")
    marks = sheet.check(delta5=0.9 * sheet["slope5"].shown, da5=0.9)
    assert "follows from your ∂L/∂a₅" in marks["delta5"].hint


@pytest.mark.parametrize("blanks", ["all", "some", "backward", "loss", ["delta5", "z3"]])
def test_no_blank_is_given_away_until_it_is_answered_or_revealed(blanks):
    sheet = nl.Worksheet(xor(), 3, blanks=blanks)
    secret = set(sheet.blanks) - {"da5"}  # For a target of 0, it is the same as a5.
    digits = [f"{abs(sheet[name].shown):g}" for name in secret]
    assert not [each for each in digits if each in repr(sheet)]
    assert repr(sheet).count("______") == len(sheet.blanks) > 0
    sheet.reveal()
    assert all(each in repr(sheet) for each in digits)
    assert not sheet.check()


def test_some_is_one_line_of_each_kind():
    kinds = ["a3", "z5", "L", "da5", "slope5", "delta5", "dw23", "new_w23", "new_b3"]
    assert nl.Worksheet(xor(), 1, blanks="some").blanks == kinds


def test_it_steps_through_every_line_and_round_to_the_whole_page():
    sheet, seen = nl.Worksheet(xor()), []
    while sheet.next() or sheet.at:
        seen.append(sheet.at)
    assert seen == [name for name, line in sheet.lines.items() if line.term]
    sheet.back()
    assert sheet.at == "new_b5"


def test_it_keeps_to_its_moment_until_it_is_renewed():
    exp = xor()
    sheet = nl.Worksheet(exp, blanks="a5")
    first = sheet["w35"].value
    exp.train(3)
    sheet.row = 2
    sheet.check(a5=0.1)
    assert (sheet["w35"].value, sheet["x1"].value, sheet.is_current) == (first, 1, False)
    sheet.renew()
    assert sheet["w35"].value == exp.weights["sigmoid -> sigmoid2"][0, 0]
    assert (sheet.row, sheet.answers, sheet.blanks, sheet.is_current) == (2, {}, ["a5"], True)


def test_it_changes_nothing_and_calls_no_plugin():
    def run(look):
        net, calls = nl.Net(nl.Input(), nl.Tanh(3), nl.Softmax()), []
        exp = nl.Experiment(net, nl.samples.moons(100), batch_size=7)
        exp.macro(lambda exp: calls.append(exp.epoch))
        exp.step(15)
        look(exp)
        exp.train(2)
        return dict(exp.weights), exp.history.to_dict(), len(exp.journal), calls

    np.testing.assert_equal(run(lambda exp: nl.Worksheet(exp, 70)), run(lambda exp: None))


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (experiments.spiral, "room for 20 units and 60 weights, but this net has 28 and 186"),
        (experiments.convolution, "the Convolution"),
        (experiments.elman, "the Context"),
        (experiments.nested, "the Nested"),
        (experiments.stream, "a row of a table"),
        (experiments.endless, "a row of a table"),
        (experiments.kohonen, "learns without one"),
        (lambda: experiments.chain(nl.CartPole(), nl.Softmax()), "learns without one"),
        (lambda: experiments.chain(nl.samples.xor(), nl.Dropout(), nl.Linear()), "the Dropout"),
        (
            lambda: experiments.chain(
                nl.samples.xor(), nl.Tanh(2), nl.Tanh(2, shares="tanh"), nl.Linear()
            ),
            "shares some",
        ),
    ],
)
def test_an_unsuitable_net_is_refused(make, reason):
    with pytest.raises(ValueError, match=reason):
        nl.Worksheet(make())


@pytest.mark.parametrize("make", experiments.EVERY, ids=lambda make: make.__name__)
def test_any_net_that_is_not_refused_has_a_sheet(make):
    exp = make()
    assert unsuited(exp) or "new weights" in repr(nl.Worksheet(exp))


def test_a_step_that_overflows_is_refused():
    data = nl.Data([1e15, 2e15], [1.0, 2.0], scale=None)
    with pytest.raises(ValueError, match="overflows"):
        nl.Worksheet(experiments.chain(data, nl.Linear(), optimizer=nl.SGD(1)))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda sheet: nl.Worksheet(sheet.experiment.net), "experiment must be an Experiment"),
        (lambda sheet: setattr(sheet, "row", 4), "row must be .* at most 3"),
        (lambda sheet: setattr(sheet, "blanks", "x1"), "x1 is given"),
        (lambda sheet: setattr(sheet, "blanks", 3), "no line 3"),
        (lambda sheet: setattr(sheet, "at", "delta9"), "Did you mean delta5"),
        (lambda sheet: sheet.check(z3=0.1, a3="half"), "a3 must be a number"),
        (lambda sheet: sheet.check(z3=float("nan")), "z3 must be a number"),
        (lambda sheet: sheet.check(0.5), "answers must be a Mapping"),
    ],
)
def test_bad_input_is_refused_and_loses_nothing(call, words):
    sheet = nl.Worksheet(xor(), 1, blanks="forward")
    sheet.check(z3=0.25)
    before = repr(sheet)
    with pytest.raises(ValueError, match=words):
        call(sheet)
    assert repr(sheet) == before
