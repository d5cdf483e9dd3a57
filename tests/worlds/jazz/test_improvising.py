from itertools import pairwise

import numpy as np
import pytest

import nblab as nl
from nblab.worlds import jazz


def takes(exp, tunes):
    return [jazz.improvise(exp, tune, seed=seed) for seed, tune in enumerate(tunes)]


def pitch_by_slot(tune):
    pitches = np.zeros(192)
    for start, length, pitch in tune.notes:
        pitches[int(12 * start) : int(12 * (start + length))] = pitch
    return pitches


def test_it_plays_like_the_corpus_without_copying_it(corpus):
    exp = jazz.student(corpus)
    untrained = takes(exp, corpus[::60])
    exp.train(epochs=40)
    played = takes(exp, corpus[::10])

    for take in (*untrained, *played):
        assert len(take.notes) > 4
        assert all(a.start + a.length <= b.start for a, b in pairwise(take.notes))
    share = jazz.chord_tone_share(played)
    assert abs(share - jazz.chord_tone_share(corpus)) < 0.1
    assert share > jazz.chord_tone_share(untrained) + 0.2
    # Even over the first two bars, where the licks are busiest, none is followed closely.
    known = np.array([pitch_by_slot(lick)[:96] for lick in corpus])
    assert max((known == pitch_by_slot(take)[:96]).mean(axis=1).max() for take in played) < 0.75
    assert len({take.notes for take in played}) == len(played)


def test_transposition_teaches_it_to_follow_chords_in_other_keys():
    licks = jazz.licks(80)
    far = [lick.transposed(6) for lick in licks[:10]]
    shares = []
    for keys in ([0], [0, 6]):
        exp = jazz.student(licks, keys=keys)
        exp.train(epochs=30)
        shares.append(jazz.chord_tone_share(takes(exp, far)))
    assert shares[1] > max(0.65, shares[0] + 0.15)


def test_it_plays_on_after_a_long_rest():
    exp = jazz.student(["C | / | / | c8 e8 g8 e8 c8 e8 g8 e8 r1 r1"] * 20, sizes=[30])
    exp.train(epochs=100)
    for take in takes(exp, ["C | " * 16] * 5):
        rests = "".join(map(str, jazz.encode(take)[:, 1]))
        assert "1" * 48 * 3 not in rests


@pytest.fixture(scope="module")
def beginner():
    exp = jazz.student(jazz.licks(10), sizes=[20, 10], epochs=1, beats=3)
    exp.train(epochs=2)
    return exp


@pytest.mark.parametrize(
    "chords", ["(meter 2 4) C |", "(meter 5 8) C | F |", "C | F7 | / | NC | G7 C"]
)
def test_a_take_fills_any_chords_and_follows_from_its_seed(beginner, chords):
    take, over = jazz.improvise(beginner, chords), jazz.leadsheet(chords)
    assert (take.chords, take.beats) == (over.chords, over.beats)
    assert take == jazz.improvise(beginner, chords)


def test_a_saved_student_plays_the_same(beginner, tmp_path):
    nl.save(beginner, tmp_path / "student.nblab")
    assert jazz.improvise(nl.load(tmp_path / "student.nblab")) == jazz.improvise(beginner)


def test_one_of_n_groups_can_be_used():
    net = nl.Net(nl.Input(), nl.RBM(20, groups=jazz.groups(1)))
    exp = nl.Experiment(net, jazz.windows(jazz.licks(20), beats=1))
    exp.train(epochs=5)
    assert jazz.improvise(exp).notes


def test_refusals(beginner):
    with pytest.raises(ValueError, match="needs chords"):
        jazz.improvise(beginner, "c4 d4")
    with pytest.raises(ValueError, match="learns from jazz.windows"):
        jazz.improvise(nl.Experiment(nl.Net(nl.Input(), nl.RBM(3)), nl.Data(np.eye(4))))
