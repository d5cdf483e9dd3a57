import io

import mido
import numpy as np
import pandas as pd
import pytest
from minisom import MiniSom
from sklearn.decomposition import PCA

import nblab as nl
from nblab.sharing.pictures import Figure
from nblab.ui import catalogue
from nblab.ui.core import theme
from nblab.ui.core.plots import points_of
from nblab.ui.views.unsupervised.som_views import neighbours
from nblab.worlds import jazz
from tests.ui.experiments import chain, penguins
from tests.ui.panels import drawn, gesture

SHEETS = [
    *(nl.MapView, nl.UMatrix, nl.Hits, nl.ComponentPlanes),
    *(nl.CodeSpace, nl.Filters, nl.Reconstructions, nl.Samples),
]


@pytest.fixture
def opened():
    views = []
    yield lambda kind, *given, **settings: views.append(kind(*given, **settings)) or views[-1]
    for view in views:
        view.close()


def trained(data, *layers, epochs=3):
    exp = chain(data, *layers)
    exp.train(epochs=epochs)
    return exp


def pixels():
    return nl.samples.digits().frame.iloc[:200, :64].to_numpy().reshape(-1, 8, 8)


def a_map():
    return trained(nl.samples.penguins(), nl.SOM((4, 5), hexagonal=True))


def a_line():
    return trained(nl.Data(np.linspace(0, 1, 30)[:, None]), nl.SOM(1))


def a_belief_net():
    return trained(nl.Data(pixels()), nl.RBM(12), nl.RBM(5))


def an_autoencoder():
    return trained(nl.Data(pixels(), pixels()), nl.Tanh(8), nl.Linear(2), nl.Sigmoid())


def components():
    return trained(nl.samples.iris(), nl.Sanger(1))


def a_student():
    return jazz.student(jazz.licks(5), sizes=[8])


OFFERED = {
    a_map: {"Map", "U-matrix", "Hits", "Component planes", "Filters", "Reconstructions"},
    a_line: {"Map", "U-matrix", "Hits", "Component planes", "Filters", "Reconstructions"},
    a_belief_net: {"Filters", "Reconstructions", "Samples", "Code space"},
    an_autoencoder: {"Reconstructions", "Code space"},
    components: {"Filters", "Reconstructions", "Code space"},
    a_student: {"Improvisation", "Filters", "Reconstructions", "Samples", "Code space"},
    penguins: set(),
}


@pytest.mark.parametrize("make", OFFERED)
def test_each_net_is_offered_its_views_and_the_others_say_why_not(make, opened):
    exp = make()
    for title in set().union(*OFFERED.values()):
        entry = catalogue.VIEWS[title]
        assert entry.suits(exp) == (title in OFFERED[make]), title
        view = opened(entry.make, exp)
        assert not view.message.value, title
        if title != "Code space":
            assert bool(view.widget.head["note"]) != entry.suits(exp), view.widget.head
        if entry.suits(exp):
            assert isinstance(view.picture(), Figure)


def test_watching_changes_nothing(opened):
    watched, alone = a_belief_net(), a_belief_net()
    for kind in SHEETS:
        opened(kind, watched)
    for exp in (watched, alone):
        exp.train(epochs=2)
    assert all(np.array_equal(watched.weights[name], w) for name, w in alone.weights.items())


def test_a_hexagonal_unit_has_six_neighbours_and_a_square_one_four():
    for hexagonal, most in ((True, 6), (False, 4)):
        counts = np.bincount(neighbours(nl.SOM((4, 5), hexagonal=hexagonal)).ravel())
        assert (counts.reshape(4, 5)[1:-1, 1:-1] == most).all()


def test_the_map_is_drawn_in_the_columns_own_units(opened):
    frame = pd.DataFrame(
        np.random.default_rng(0).random((80, 2)) * [1000, 3] + 50, None, ["a", "b"]
    )
    exp = trained(nl.Data(frame), nl.SOM((3, 3)))
    units = points_of(opened(nl.MapView, exp).plot.marks[-1])
    row, column = exp.predict(frame).to_numpy().T
    np.testing.assert_allclose(units[3 * row + column], exp.reconstruct(frame), rtol=1e-4)


def test_the_u_matrix_is_the_mean_distance_to_the_neighbours(opened):
    exp = chain(nl.Data(np.eye(4)[:, :1], scale=None), nl.SOM((2, 3)))
    exp.weights["input -> som"] = [[0, 1, 5, 2, 1, 1]]
    expected = [[1.5, 5 / 3, 4], [1.5, 1 / 3, 2]]
    np.testing.assert_allclose(opened(nl.UMatrix, exp).distances(), expected)


def test_hits_agree_with_minisom(opened):
    exp = a_map()
    x = exp.rows().x
    peer = MiniSom(4, 5, x.shape[1], sigma=1)
    peer.get_weights()[:] = exp.weights["input -> som"].T.reshape(4, 5, -1)
    view = opened(nl.Hits, exp)
    assert [int(text or 0) for text in view.mosaic.texts] == list(peer.activation_response(x).flat)
    assert [name for name, _, _ in view.key] == ["Adelie", "Chinstrap", "Gentoo"]


def test_component_planes_come_a_page_at_a_time(opened):
    exp = trained(nl.samples.digits(), nl.SOM((3, 3)), epochs=1)
    view = opened(nl.ComponentPlanes, exp, page=3)
    assert list(view.mosaic.titles) == exp.prepared.preparation.input_names[24:36]
    greenest = view.mosaic.images[2, ..., 1].argmax()
    assert greenest == exp.weights["input -> som"][26].argmax()


def test_the_code_space_is_the_narrowest_layer_coloured_by_label(opened):
    exp, labels = an_autoencoder(), np.arange(200) % 2
    view, rows = opened(nl.CodeSpace, exp, labels=labels), exp.rows()
    odd = next(mark for mark in view.plot.marks if mark["colour"] == theme.ORANGE)
    codes = exp.probe("linear").activations()
    np.testing.assert_allclose(points_of(odd), codes[rows.index % 2 == 1], atol=1e-5)
    view.layer = "tanh"
    share = PCA(2).fit(exp.probe("tanh").activations()).explained_variance_ratio_.sum()
    assert f"{share:.0%}" in view.caption
    with pytest.raises(ValueError, match="each of the 200 rows"):
        view.labels = [1, 2]


def test_the_images_are_what_the_experiment_gives(opened):
    exp = a_belief_net()

    def agree(images, values):
        return np.corrcoef(images[..., 2].ravel(), np.ravel(values))[0, 1] > 0.999

    view = opened(nl.Samples, exp, steps=5)
    view.again()
    assert agree(view.mosaic.images, exp.sample(48, steps=5, seed=1, probabilities=True))
    pairs = opened(nl.Reconstructions, exp).mosaic.images
    real = (pairs[::2, ..., 0] - 22.0) / 233 * 16
    assert agree(pairs[1::2], exp.reconstruct(real.round()))
    through = exp.weights["input -> rbm"] @ list(exp.weights.values())[3]
    np.testing.assert_allclose(opened(nl.Filters, exp, layer="rbm2").filters(), through.T)


def test_the_roll_colours_its_notes_and_sends_what_is_asked_for(opened):
    roll, sent = opened(nl.PianoRoll, "C | c4 d4", tempo=90), []
    assert drawn(roll, "bar", theme.BLUE).tolist() == [[0, 59.5], [1, 60.5]]
    assert drawn(roll, "bar", theme.ORANGE).tolist() == [[1, 61.5], [2, 62.5]]
    roll.widget.send = lambda message, buffers=(): sent.extend(buffers)
    gesture(roll, "_send_midi")
    song = mido.MidiFile(file=io.BytesIO(sent[0]))
    assert [round(mido.tempo2bpm(m.tempo)) for m in song if m.type == "set_tempo"] == [90]


def test_the_improviser_keeps_its_chords_when_others_are_refused(opened):
    exp = a_student()
    view = opened(nl.Improviser, exp, chords="F7 | Bb7 |")
    with pytest.raises(ValueError, match="'X7' is not a chord"):
        view.chords = "X7 |"
    view.again()
    assert view.tune == jazz.improvise(exp, "F7 | Bb7 |", seed=1)
