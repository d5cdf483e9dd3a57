import numpy as np
import pytest

import nblab as nl
from tests.ui import experiments
from tests.ui.panels import gesture


def test_sliders_and_menus_make_a_row_whose_answer_is_predicts():
    exp = experiments.penguins()
    exp.train(20)
    view = nl.TryARow(exp, row=5)
    controls = {control["label"]: control for control in view.widget.controls}
    gesture(view, "slide", "island", controls["island"]["options"].index("Dream"))
    gesture(view, "slide", "bill_length_mm", 52.5)
    row = exp.data.frame.iloc[[5]]
    row = row.assign(island="Dream", bill_length_mm=52.5)
    shares = exp.predict(row, probabilities=True).iloc[0]
    assert {name: share for name, _, share in view.frame["answers"]} == pytest.approx(dict(shares))
    assert view.answer == shares.idxmax()
    mass = exp.data.frame.body_mass_g.iloc[exp.prepared.train.index]
    assert (
        controls["body_mass_g"]["low"] <= mass.min() < mass.max() <= controls["body_mass_g"]["high"]
    )


def test_a_refused_value_leaves_the_row_as_it_was():
    view = nl.TryARow(experiments.weighing())
    before = view.answer
    for wrong, said in (({"wings": 2}, "no input 'wings'"), ({"year": "soon"}, "year")):
        with pytest.raises(ValueError, match=said):
            view.enter(wrong)
    with pytest.raises(ValueError, match="row must be"):
        view.row = 10**6
    assert view.answer == before
    assert view.frame["answers"] == [["body_mass_g", f"{before:.5g}", None]]


@pytest.mark.parametrize("as_array", [False, True])
def test_a_sketch_is_scaled_like_the_data_and_recognised(as_array):
    data = nl.samples.digits()
    images, digits = data.frame[data.inputs].to_numpy().reshape(-1, 8, 8), data.frame.digit
    data = nl.Data(images, digits.to_numpy(int)) if as_array else data
    exp = experiments.chain(data, nl.ReLU(32), nl.Softmax())
    exp.train(15)
    view = nl.TryARow(exp)
    for row in (3, 7):
        gesture(view, "sketch", (images[row] / 16).ravel().tolist())
        np.testing.assert_allclose(view.values.to_numpy().ravel(), images[row].ravel())
        assert view.answer == digits[row]
    gesture(view, "clear")
    assert not any(view.frame["pad"]["ink"])
    with pytest.raises(ValueError, match=r"is 8 × 8, but the sketch is shaped \(3,\)"):
        view.sketch([0, 1, 0])
