"""The views of text, and the rest of the Lab on nets with modules."""

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from nblab.ui import default_views
from nblab.ui.catalogue import VIEWS
from nblab.ui.core import widget_pictures
from nblab.ui.core.plots import points_of
from tests.ui.panels import drawn, gesture, moons, text_of

PROSE = "the cat sat on the mat.\nthe <dog> ate $5 of the cat's ham.\n" * 30


def transformer(text=PROSE, *middle, context=12, tokens="characters"):
    middle = middle or (nl.TransformerBlock(2),)
    net = nl.Net(nl.Input(), nl.Embedding(8), nl.Positions(), *middle, nl.Softmax())
    return nl.Experiment(net, nl.Text(text, context, tokens=tokens), batch_size=8)


def reviews():
    texts = [f"{word} film{' indeed' * (n % 3)}" for n, word in enumerate(["good", "bad"] * 20)]
    data = nl.Data(pd.DataFrame({"text": texts, "mood": ["up", "down"] * 20}), target="mood")
    net = nl.Net(nl.Input(), nl.Embedding(8), nl.Attention(2), nl.StepPool(), nl.Softmax())
    return nl.Experiment(net, data)


@pytest.fixture(scope="module")
def trained():
    (exp := transformer()).train(3)
    return exp


def softmax(scores):
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def test_the_next_tokens_are_the_prediction_and_a_click_adds_one(trained):
    view = nl.NextToken(trained, prompt="the cat")
    wanted = trained.predict(["the cat"], probabilities=True).iloc[0].nlargest(10)
    numbers, labels, shares = zip(*view.frame["tokens"], strict=True)
    assert list(labels) == [t.replace(" ", "␣").replace("\n", "↵") for t in wanted.index]
    np.testing.assert_allclose(shares, wanted, atol=1e-4)
    np.testing.assert_allclose(view.probabilities()[wanted.index], wanted, atol=1e-6)
    gesture(view, "append", numbers[1])
    assert view.prompt == "the cat" + wanted.index[1]


@pytest.mark.parametrize("kind", [nl.NextToken, nl.AttentionView])
def test_what_the_net_cannot_read_of_a_prompt_is_said(trained, kind):
    view = kind(trained)
    gesture(view, "prompt", "the Ω")
    assert "'Ω', which the net has never seen" in view.note
    assert view.widget.controls[0]["value"] == "the Ω"
    gesture(view, "prompt", "the cat sat on the mat")
    assert (view.note, "only the last 12 characters" in view.caption) == ("", True)
    words = kind(transformer(tokens="words", context=4), prompt="the zebra")
    assert "Not in its vocabulary: zebra." in words.caption


def test_attention_is_the_lectures_formula_on_the_weights(trained):
    view, weights = nl.AttentionView(trained, prompt=PROSE[:7]), trained.weights
    x = trained.probe("transformerblock/layernorm").activations()[0, :7]
    query, key = (
        (x @ weights[f"{view.layer} {role}"] + weights[f"{view.layer} {role} bias"])
        .reshape(7, 2, 4)
        .swapaxes(0, 1)
        for role in ("query", "key")
    )
    wanted = softmax(np.where(np.tri(7), query @ key.swapaxes(1, 2) / 2, -np.inf))
    np.testing.assert_allclose(view.maps(), wanted, atol=1e-5)
    sent = np.frombuffer(view.frame["roots"], np.uint8).reshape(2, 7, 7)
    np.testing.assert_allclose((sent / 255) ** 2, wanted, atol=0.005)


def test_attention_is_found_in_a_users_own_module():
    class Likeness(nl.Module):
        def forward(self, x):
            return nl.softmax(np.where(np.tri(x.shape[1]), x @ x.mT, -np.inf)) @ x

    exp = transformer(PROSE, Likeness(), nl.Attention(4))
    view, x = nl.AttentionView(exp, prompt=PROSE[:5]), exp.probe("positions").activations()[0, :5]
    np.testing.assert_allclose(
        view.maps()[0], softmax(np.where(np.tri(5), x @ x.T, -np.inf)), atol=1e-5
    )
    view.layer = "attention"
    assert view.frame["heads"] == 4
    assert "no attention" in nl.AttentionView(transformer(PROSE, nl.LayerNorm())).note


def test_a_classifier_attends_to_no_padding():
    maps = nl.AttentionView(reviews(), prompt="Good film").maps()
    np.testing.assert_allclose(maps.sum(axis=-1), np.ones((2, 2)), atol=1e-5)
    assert maps[:, 0, 1].all()


def test_the_sample_is_what_generate_gives_and_follows_the_weights():
    view = nl.TextSample(exp := transformer(), start="the ", length=30, seed=3)
    before = view.text
    exp.train(2)
    view.refresh()
    assert before != view.text == exp.generate("the ", 30, 0.8, seed=3)


def test_in_a_run_a_costly_sample_is_written_a_piece_at_a_time(trained, monkeypatch):
    view = nl.TextSample(trained, start="the ", length=10, temperature=0)
    whole = view.text
    monkeypatch.setattr(type(trained), "running", True)
    monkeypatch.setattr(trained.predictor, "affordable", lambda *_, **__: 4)
    frames = [(view.refresh(), view.frame["passages"][0])[1] for _ in range(4)]
    assert [prompt + new for prompt, new, _ in frames] == [whole[:8], whole[:12], whole, whole[:8]]
    assert frames[3][2] == whole[8:]


def test_a_text_of_one_line_a_row_has_its_held_out_lines_completed():
    lines = nl.texts.sorting(100, digits=3)
    exp = transformer(lines, context=8)
    passages = nl.TextSample(exp, temperature=0).frame["passages"]
    assert len(passages) > 5
    for prompt, written, _ in passages:
        assert f"\n{prompt}" in lines[-200:]
        assert prompt + written == exp.generate(prompt, 3, 0)


def test_neighbours_are_by_cosine_and_the_plane_is_the_principal_one(trained):
    from sklearn.decomposition import PCA
    from sklearn.metrics.pairwise import cosine_similarity
    from sklearn.preprocessing import normalize

    tokens, table = sorted(set(PROSE)), trained.weights["embedding table"]
    view = nl.EmbeddingView(trained, token="␣")
    cosines = pd.Series(cosine_similarity(table)[tokens.index(" ")], tokens).drop(" ").nlargest(5)
    pd.testing.assert_series_equal(view.neighbours(), cosines, atol=1e-5)
    view.refresh()
    wanted = PCA(2).fit_transform(normalize(table))[view.frame["tokens"]]
    lengths = (np.linalg.norm(each, axis=1) for each in (view.frame["places"], wanted))
    np.testing.assert_allclose(*lengths, atol=0.02)
    gesture(view, "pick", tokens.index("<"))
    assert view.caption.startswith("Nearest to < ")
    view.token = "zebra"
    assert "no token 'zebra'" in view.note


def test_what_is_sent_does_not_grow_with_the_vocabulary():
    text = " ".join(f"w{number}" for number in range(20_000))
    exp = transformer(text, nl.Attention(2), tokens="words", context=4)
    for view in nl.NextToken(exp), nl.EmbeddingView(exp, token="w9999"), nl.TextSample(exp):
        assert view.note + view.message.value == ""
        assert len(repr(view.widget.get_state(["scene", "frame", "controls"]))) < 30_000


def test_a_lab_of_text_opens_its_views_with_one_prompt(trained):
    lab = nl.Lab(trained)
    assert [*lab.shown] == ["Sample text", "Next token", "Error", "Attention maps", "Embeddings"]
    gesture(lab.shown["Next token"], "prompt", "a\n ")
    assert lab.shown["Attention maps"].frame["labels"] == ["a", "↵", "␣"]
    lab.show("Next token", False)
    lab.show("Next token")
    assert lab.shown["Next token"].prompt == "a\n "
    assert 800 < lab.epochs * trained.steps_per_epoch <= 2000
    loss = trained.history.validation_loss.iloc[-1]
    assert lab.scores.figures()["Validation loss"] == f"{loss:#.4g}"
    lab.close()


@pytest.mark.parametrize("make", [transformer, reviews])
def test_every_view_that_is_offered_draws_and_changes_nothing(make, tmp_path):
    exp, unwatched = make(), make()
    exp.step()
    for title, entry in VIEWS.items():
        if entry.suits(exp) and title not in ("Doctor", "Error surface"):
            view = entry.make(exp)
            assert getattr(view, "note", "") + view.message.value == "", title
            (figure, *_) = widget_pictures.parts_of(view)
            assert figure.axes or "Sample text, written" in figure.texts[0].get_text(), title
            view.close()
    unwatched.step()
    for each in (exp, unwatched):
        each.train(1)
    pd.testing.assert_frame_equal(exp.history, unwatched.history, check_exact=True)
    nl.report(exp, tmp_path / "report.html")
    assert 'alt="Attention maps"' in (tmp_path / "report.html").read_text()


def test_a_text_shows_its_rows_and_tokens_as_text():
    shown = text_of(default_views.view(nl.Text("<b> a\n" * 20 + "a", context=6)))
    assert "<td>&lt;b&gt;␣a↵</td><td>b&gt;␣a↵&lt;</td>" in shown
    assert "20 rows of 6 characters, 6 different" in shown


def test_what_needs_one_answer_a_row_says_so(trained):
    for kind in (nl.Boundary, nl.Confusion, nl.Predicted, nl.TryARow, nl.ImportanceView):
        assert "at every step" in kind.unsuited(trained)
    assert "at every step" in nl.Doctor.unsuited(trained)
    for kind in (nl.NextToken, nl.TextSample, nl.AttentionView, nl.EmbeddingView, nl.HiddenUnits):
        assert kind(moons()).note == kind.unsuited(moons()) != ""


def test_the_error_plot_shows_the_loss_on_request_and_for_text(trained):
    (table := moons()).train(3)
    plot = nl.ErrorPlot(table)
    assert plot.measure == "error"
    plot.children[1].value = "loss"
    for view, exp in (plot, table), (nl.ErrorPlot(trained), trained):
        for mark, column in zip(
            view.chart.plot.marks[1:], ("loss", "validation_loss"), strict=False
        ):
            np.testing.assert_array_equal(points_of(mark)[:, 1], exp.history[column])
    with pytest.raises(ValueError, match="measure"):
        nl.ErrorPlot(table, measure="mae")


def test_within_an_epoch_of_text_the_plot_has_the_loss_of_each_batch():
    exp = transformer()
    exp.shuffle, plot, wanted = False, nl.ErrorPlot(exp), []
    for start in range(0, 24, 8):
        wanted.append(exp.evaluate(exp.rows().take(slice(start, start + 8)))["log_loss"])
        exp.step()
        plot.refresh()
    np.testing.assert_allclose(points_of(plot.chart.plot.marks[-1])[:, 1], wanted, rtol=1e-4)
    figures = nl.Lab(exp, views=[]).scores.figures()
    assert float(figures["Training loss"]) == pytest.approx(np.mean(wanted), abs=1e-3)
    exp.rewind(0)
    plot.refresh()
    assert not len(points_of(plot.chart.plot.marks[-1]))


def test_the_hidden_units_add_up_to_the_prediction_in_the_targets_units():
    x = np.linspace(-2, 2, 80)
    data = nl.Data(pd.DataFrame({"x": x, "y": 500 + 40 * np.sin(2 * x)}), target="y")
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(5), nl.Linear(beta=2)), data)
    exp.train(5)
    view = nl.HiddenUnits(exp)
    terms = view.terms()
    grid = pd.DataFrame({"x": terms.index})
    whole = np.ravel(exp.predict(grid))
    np.testing.assert_allclose(terms.sum(axis=1), whole, rtol=1e-5)
    view.units = 2
    first_two = drawn(view, "line", "#e69f00")[:, 1]
    exp.weights["tanh -> linear"] = exp.weights["tanh -> linear"] * [[1], [1], [0], [0], [0]]
    np.testing.assert_allclose(first_two, np.ravel(exp.predict(grid)), rtol=1e-5)
    squashed = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(5), nl.Sigmoid()), data)
    assert "Linear output" in nl.HiddenUnits.unsuited(squashed)
