"""Text as data, language models trained on it, and columns of text to classify."""

import hashlib
import math
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from tests.training.making import assert_same_run

VERSE = "The rain in Spain\n  stays mainly in the plain, où il pleut.\n" * 40


def bigram(size=16):
    return nl.Net(nl.Input(), nl.Embedding(size), nl.Softmax())


def transformer(size=32, *ending):
    blocks = nl.Embedding(size), nl.Positions(), nl.TransformerBlock(2), nl.LayerNorm()
    return nl.Net(nl.Input(), *blocks, *ending, nl.Softmax())


def decoded(exp, numbers):
    return exp.prepared.preparation.tokens.vocabulary.decode(numbers.astype(int).ravel())


@cache
def reciter():
    exp = nl.Experiment(transformer(), nl.Text(VERSE * 4, context=13))
    exp.train(12)
    return exp


def test_rows_follow_one_another_with_the_next_token_as_target_and_the_end_held_out():
    exp = nl.Experiment(bigram(), nl.Text(VERSE, context=7))
    train, held = exp.rows("train"), exp.rows("validation")
    cut, end = 7 * len(train), 7 * (len(train) + len(held))
    assert (decoded(exp, train.x), decoded(exp, train.y)) == (VERSE[:cut], VERSE[1 : cut + 1])
    assert decoded(exp, held.x) == VERSE[cut:end]
    assert len(VERSE) - end <= 7
    assert 1 - cut / end == pytest.approx(0.1, abs=0.003)
    assert exp.weights["embedding table"].shape == (len(set(VERSE)), 16)


def test_a_bigram_model_reaches_the_entropy_of_the_pairs():
    exp = nl.Experiment(bigram(), nl.Text(VERSE, 8), validation=0, batch_size=None)
    exp.train(600)
    text = VERSE[: 8 * len(exp.rows()) + 1]
    pairs, firsts = Counter(pairwise(text)), Counter(text[:-1])
    entropy = -sum(n * math.log(n / firsts[a]) for (a, _), n in pairs.items()) / firsts.total()
    scores = exp.evaluate()
    assert scores["log_loss"] == pytest.approx(entropy, abs=0.01)
    exp.learning = False
    exp.train(1)
    last = exp.history.iloc[-1]
    assert [last.loss, last.accuracy, last.error] == pytest.approx(
        [scores["log_loss"], scores["accuracy"], scores["rmse"]], 1e-4
    )


def test_a_transformer_with_no_settings_sorts_digits_that_it_has_not_seen():
    lines = nl.texts.sorting(10_000).splitlines()
    exp = nl.Experiment(transformer(), nl.Text("\n".join(lines[:-200]), context=14))
    exp.train(8)
    assert np.mean([exp.generate(line[:7], 6, 0) == line for line in lines[-200:]]) >= 0.98


def test_generation_goes_on_past_the_context_and_follows_its_seed():
    exp = reciter()
    assert exp.generate(VERSE[:30], 100, temperature=0) == VERSE[:130]
    assert exp.generate(VERSE[:30], 100, 50, top_k=1) == VERSE[:130]
    hot = [exp.generate("The", 60, 3, seed=seed) for seed in (1, 1, 2)]
    assert hot[0] == hot[1] != hot[2]
    assert len(exp.generate(length=5)) == 5


@pytest.mark.parametrize(("temperature", "top_k"), [(1, None), (2.5, None), (2.5, 2)])
def test_tokens_are_drawn_with_the_probabilities_that_predict_gives(temperature, top_k):
    exp = reciter()
    shares = exp.predict("in", probabilities=True).astype(float).nlargest(top_k or 99)
    shares = shares ** (1 / temperature) / (shares ** (1 / temperature)).sum()
    drawn = [exp.generate("in", 1, temperature, top_k=top_k, seed=n)[-1] for n in range(600)]
    seen = pd.Series(drawn).value_counts(normalize=True)
    assert seen.sub(shares, fill_value=0).abs().max() < 0.07
    assert exp.predict(["in", "The rai"]).tolist() == [shares.idxmax(), "n"]


def test_words_are_written_with_their_spaces_and_unknown_ones_are_never_drawn():
    exp = nl.Experiment(transformer(), nl.Text(VERSE * 4, 5, tokens="words"))
    exp.train(15)
    expected = "The rain in Spain\nstays mainly in the plain, où il pleut.\n"
    assert exp.generate("The rain", 14, 0) == expected
    assert "<unknown>" not in exp.generate("Zebras", 300, temperature=100)


def test_a_vocabulary_of_tens_of_thousands_is_cut_to_the_commonest():
    words = [f"w{n}" for n in range(31_000)]
    text = nl.Text(
        " ".join(words + words[1001:] + words[-17:]), 8, tokens="words", vocabulary=30_000
    )
    exp = nl.Experiment(bigram(8), text, batch_size=4)
    exp.step(3)
    assert set(exp.prepared.preparation.tokens.vocabulary.tokens) == {"<unknown>", *words[1001:]}
    assert exp.evaluate(exp.rows().take(slice(5)))["log_loss"] == pytest.approx(
        math.log(30_000), 0.05
    )


def test_another_text_is_read_by_the_vocabulary_that_was_learned():
    exp, part = reciter().branch(), "in the plain, où il pleut.\n"
    assert decoded(exp, exp.rows(nl.Text(part, 13)).x) == part[:26]
    with pytest.raises(ValueError, match="'Z', 'b', which the net has never seen"):
        exp.generate("Zebra")
    with pytest.raises(ValueError, match="context=13"):
        exp.evaluate(nl.Text(part, 5))
    before = exp.weights["embedding table"]
    with pytest.warns(UserWarning, match="has learned the others"):
        exp.data = nl.Text("A " + VERSE, 13)
    np.testing.assert_array_equal(exp.weights["embedding table"][:-1], before)
    assert exp.generate(VERSE[:20], 20, 0) == VERSE[:40]


def test_a_larger_validation_share_takes_no_text_that_was_learned():
    exp = reciter().branch()
    before = exp.rows("validation").index
    with pytest.warns(UserWarning, match="has learned the others"):
        exp.validation = 0.5
    np.testing.assert_array_equal(exp.rows("validation").index, before)


def test_a_language_model_is_saved_with_or_without_its_text_and_written_as_code(tmp_path):
    exp = reciter().branch()
    for name, data in (("whole", True), ("bare", False)):
        nl.save(exp, tmp_path / f"{name}.nblab", data=data)
    whole, bare = nl.load(tmp_path / "whole.nblab"), nl.load(tmp_path / "bare.nblab")
    assert bare.generate("The", 50) == whole.generate("The", 50) == exp.generate("The", 50)
    again = nl.load(tmp_path / "bare.nblab", data=nl.Text(VERSE * 4, 13))
    for each in (exp, whole, again):
        each.train(1)
    scope = {"text": VERSE * 4}
    exec(nl.to_code(exp), scope)
    for other in (whole, again, scope["exp"]):
        assert_same_run(exp, other)


def test_the_code_for_a_sample_text_needs_nothing_else():
    exp, scope = nl.Experiment(bigram(), nl.Text(nl.texts.addition(50, seed=2), 10)), {}
    exp.train(1)
    exec(nl.to_code(exp), scope)
    assert_same_run(exp, scope["exp"])


def test_a_trained_language_model_keeps_its_weights_through_an_edit():
    exp = reciter().branch()
    exp.net["embedding"].size = 40
    np.testing.assert_array_equal(
        exp.weights["layernorm -> softmax"][:32], reciter().weights["layernorm -> softmax"]
    )


def test_a_net_that_can_see_the_next_token_is_told_so():
    net = nl.Net(nl.Input(), nl.Embedding(), nl.Attention(causal=False), nl.Softmax())
    with pytest.warns(UserWarning, match="lets a step see later tokens"):
        nl.Experiment(net, nl.Text(VERSE))


def test_shifted_arrays_of_tokens_are_known_for_a_language_model():
    tokens = np.random.default_rng(0).integers(9, size=(300, 7))
    exp = nl.Experiment(transformer(), nl.Data(tokens[:, :-1], tokens[:, 1:]))
    exp.train(20)
    assert exp.evaluate()["accuracy"] < 0.25  # They are random, so more would be cheating.
    with pytest.raises(ValueError, match=r"from 0 to 8 here.*holds 9"):
        exp.predict(np.full((1, 6), 9))


@pytest.mark.parametrize("saved", [VERSE.encode(), VERSE.replace("\n", "\r\n").encode("utf-8-sig")])
def test_files_and_folders_give_the_same_rows_as_a_string(tmp_path, saved):
    (tmp_path / "b.TXT").write_bytes(saved)
    assert nl.Text(tmp_path / "b.TXT").frame.equals(nl.Text(VERSE).frame)
    for name in ("a.md", ".hidden.txt", "c.png"):
        (tmp_path / name).write_text(name)
    assert nl.Text(tmp_path).frame.equals(nl.Text(f"a.md\n{VERSE}").frame)


def test_bad_input_is_refused_with_what_to_do(tmp_path):
    (tmp_path / "old.txt").write_bytes(VERSE.encode("cp1252"))
    assert nl.Text(tmp_path / "old.txt", encoding="cp1252").frame.equals(nl.Text(VERSE).frame)
    flat = nl.Net(nl.Input(), nl.Embedding(), nl.Flatten(), nl.Softmax())
    for slip, message in [
        (lambda: nl.Text(tmp_path / "old.txt"), "encoding="),
        (lambda: nl.Text(tmp_path / "none.txt"), "No such file"),
        (lambda: nl.Text("plays.txt"), r"give Path\("),
        (lambda: nl.Text(["a", "b"]), "Join a list"),
        (lambda: nl.Experiment(flat, nl.Text(VERSE)), "do not pool or flatten"),
        (lambda: nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.Text(VERSE)), "an Embedding"),
        (lambda: nl.Experiment(bigram().derive(softmax=nl.Linear()), nl.Text(VERSE)), "Softmax"),
        (lambda: nl.Experiment(transformer(8, nl.GRU(4)), nl.Text(VERSE)), "Use LSTM"),
        (lambda: reciter().generate(["a"]), "A prompt is a string"),
        (lambda: reciter().generate("a", 5, -1), "temperature must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            slip()


def reviews(rows=400):
    random, filler = np.random.default_rng(0), ["the", "film", "plot", "acting", "a", "so"]
    texts, labels = [], random.choice(["good", "bad"], rows)
    for label in labels:
        words = random.choice(filler, random.integers(2, 12)).tolist()
        words.insert(random.integers(len(words)), {"good": "Superb", "bad": "dull"}[label])
        texts.append(" ".join(words))
    return pd.DataFrame({"review": texts, "verdict": labels})


@pytest.mark.parametrize(
    "middle", [[nl.StepPool()], [nl.LSTM(8)], [nl.Attention(2), nl.StepPool("max")]]
)
def test_a_column_of_text_is_classified_and_its_padding_changes_nothing(tmp_path, middle):
    reviews().to_csv(tmp_path / "reviews.csv", index=False)
    net = nl.Net(nl.Input(), nl.Embedding(8), *middle, nl.Softmax())
    exp = nl.Experiment(net, nl.read(tmp_path / "reviews.csv", target="verdict"))
    exp.train(25)
    assert exp.evaluate()["accuracy"] > 0.97
    texts = ["SUPERB acting", "a dull unheard-of plot", ""]
    assert exp.predict(texts).tolist()[:2] == ["good", "bad"]

    padded = nl.Data(reviews(), target="verdict") | nl.Tokens(length=30)
    longer = nl.Experiment(net, padded)
    longer.weights.update(exp.weights)
    np.testing.assert_allclose(longer.predict(texts, True), exp.predict(texts, True), atol=1e-6)
    with pytest.warns(UserWarning, match="cut to their first 12 words"):
        exp.predict(["so " * 13])


def test_a_word_that_only_validation_rows_have_is_not_in_the_vocabulary():
    held = reviews(20).assign(review="zebra zebra dull")
    net = nl.Net(nl.Input(), nl.Embedding(4), nl.StepPool(), nl.Softmax())
    data = nl.Data(reviews(), target="verdict")
    exp = nl.Experiment(net, data, validation=nl.Data(held, target="verdict"))
    assert decoded(exp, exp.rows("validation").x[0, :3]) == "<unknown> <unknown> dull"


def test_the_generated_tasks_are_right():
    for line in nl.texts.sorting(50).splitlines():
        assert list(line[7:]) == sorted(line[:6])
    sums = nl.texts.addition(digits=1).splitlines()
    assert sorted(sums) == [f"{a}+{b}={a + b:02}" for a in range(10) for b in range(10)]
    for line in nl.texts.brackets(50).splitlines():
        assert len(line) == 16
        rest = line
        for _ in range(8):
            rest = rest.replace("()", "").replace("[]", "").replace("{}", "")
        assert not rest


def test_a_download_is_kept_only_if_it_has_its_checksum(tmp_path, monkeypatch):
    def serve(content):
        monkeypatch.setattr(
            "pooch.HTTPDownloader.__call__", lambda _, url, to, pooch: Path(to).write_bytes(content)
        )

    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(nl.texts, "SHAKESPEARE_SHA256", hashlib.sha256(b"To be").hexdigest())
    serve(b"<html>Sign in</html>")
    with pytest.raises(ValueError, match="put it in"):
        nl.texts.shakespeare()
    serve(b"To be")
    assert nl.texts.shakespeare() == "To be"
    serve(b"It is not asked again")
    assert nl.texts.shakespeare() == "To be"


@pytest.mark.full
def test_the_plays_net_reaches_the_published_loss_with_no_settings(shared):
    path = shared / "text" / "shakespeare.txt"
    assert hashlib.sha256(path.read_bytes()).hexdigest() == nl.texts.SHAKESPEARE_SHA256
    blocks = [nl.TransformerBlock(4) for _ in range(4)]
    net = nl.Net(
        nl.Input(), nl.Embedding(128), nl.Positions(), *blocks, nl.LayerNorm(), nl.Softmax()
    )
    exp = nl.Experiment(net, nl.Text(path), batch_size=12)
    exp.step(2000)
    assert exp.evaluate()["log_loss"] < 1.88  # nanoGPT's, for this size and as many steps.
