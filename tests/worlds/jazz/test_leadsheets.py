from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nblab.worlds import jazz
from nblab.worlds.jazz.chords import harmony

SCALE = ["C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B"]


def words(lengths):
    names = st.sampled_from(["r", "c", "f#", "bb", "e+", "g-", "a++", "db-"])
    tied = st.lists(st.sampled_from(lengths), min_size=1, max_size=3).map("+".join)
    return st.lists(st.tuples(names, tied).map("".join), min_size=1, max_size=12).map(" ".join)


BARS = st.lists(
    st.lists(st.sampled_from(["Dm7", "G13", "/", "NC", "Bb7#9", "C/E"]), max_size=4).map(" ".join),
    max_size=4,
).map(" | ".join)
ON_SLOTS = ["1", "2", "4", "8", "16", "4.", "8/3", "4/3", "32/3"]


@pytest.mark.parametrize(
    ("word", "pitch", "beats"),
    [
        ("c4", 60, 1),
        ("b8", 71, 0.5),
        ("bb-2", 58, 2),
        ("d+1+1", 74, 8),
        ("f#++8/3", 90, Fraction(1, 3)),
        ("cb4.", 59, 1.5),
        ("e", 64, 0.5),
    ],
)
def test_a_note(word, pitch, beats):
    assert jazz.leadsheet(word).notes == ((0, beats, pitch),)


@pytest.mark.parametrize(
    ("symbol", "tones"),
    [
        ("Dm7", "D F A C"),
        ("Dm9", "D F A C E"),
        ("G7", "G B D F"),
        ("G13", "G B D F A E"),
        ("CM7", "C E G B"),
        ("Cmaj9", "C E G B D"),
        ("Bm7b5", "B D F A"),
        ("Co7", "C D# F# A"),
        ("Bb7b9#9", "A# D F G# B C#"),
        ("AmM7", "A C E G#"),
        ("G7sus4", "G C D F"),
        ("C69", "C E G A D"),
        ("C7aug", "C E G# A#"),
        ("Cmb6M7", "C D# G G# B"),
        ("C7no5", "C E A#"),
        ("F/G", "F A C G"),
    ],
)
def test_a_chord(symbol, tones):
    assert harmony(symbol).tones == {SCALE.index(name) for name in tones.split()}


def test_chords_share_their_bar_and_settings_are_skipped():
    tune = jazz.leadsheet("(meter 3 4)(style a (low c-- G7)) Dm7 / G7|C | / | r4 c2")
    assert tune.chords == ((0, 2, "Dm7"), (2, 1, "G7"), (3, 6, "C"))
    assert (tune.notes, tune.beats) == (((1, 2, 60),), 9)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Hm7 | c4", "'Hm7' is not a chord"),
        ("C | h4", "'h4' is not a note"),
        ("c0", "'c0' is not a note"),
        ("(title c4", "never closed"),
        ("c4 )", "never opened"),
        ("", "needs notes or chords"),
        ("(meter x) c4", "meter 4 4"),
        ("(tempo 0) c4", "tempo"),
        ("c++++++4", "MIDI pitch"),
        ("c1 " * 1025, "4,096 beats at most"),
        ("c999 " * 3, "is not a note"),
        (" " * 1_000_001, "letters at most"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, said):
    with pytest.raises(ValueError, match=said):
        jazz.leadsheet(text)


@given(BARS, words([*ON_SLOTS, "32", "64/3", "16/5", "64..."]))
def test_what_is_written_reads_back(chords, melody):
    tune = jazz.leadsheet(f"{chords} {melody}")
    assert jazz.leadsheet(tune.text()) == tune


def test_a_file_from_another_system_reads_the_same(tmp_path):
    tune = jazz.licks(1)[0]
    tune.save(tmp_path / "a.ls")
    (tmp_path / "b.LS").write_bytes(tune.text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert jazz.read(tmp_path) == [tune, tune]
    (tmp_path / "c.ls").write_text("C | x4")
    with pytest.raises(ValueError, match="c.ls: 'x4'"):
        jazz.read(tmp_path)


def test_transposing_moves_notes_and_chords_together():
    tune = jazz.leadsheet("Dm7 G7/B | f4 c#4 b4 c4")
    moved = tune.transposed(3)
    assert [chord.symbol for chord in moved.chords] == ["Fm7", "Bb7/D"]
    assert [note.pitch for note in moved.notes] == [68, 64, 74, 63]
    assert moved.on_chord() == tune.on_chord() == [True, False, True, False]


def test_the_bits_of_each_slot():
    bits = jazz.encode(jazz.leadsheet("Dm7 | f+8 r8"))
    chord = [18 + tone for tone in (0, 2, 5, 9)]
    expected = {0: [7, 16], 1: [0, 7, 16], 6: [1, 15], 47: [0, 1, 15]}
    assert bits.shape == (48, 30)
    for slot, melody in expected.items():
        assert np.flatnonzero(bits[slot]).tolist() == melody + chord


@given(words(ON_SLOTS))
def test_decoding_undoes_encoding(melody):
    tune = jazz.leadsheet(melody)
    assert jazz.decode(jazz.encode(tune)) == tune.notes


@given(st.integers(0, 1000))
def test_any_bits_are_one_note_at_a_time(seed):
    notes = jazz.decode(np.random.default_rng(seed).random((48, 30)))
    assert notes
    assert all(a.start + a.length <= b.start for a, b in pairwise(notes))


def test_windows_slide_and_transpose():
    tune = jazz.licks(1)[0]
    rows = jazz.windows(tune, hop=2, keys=[0, 5]).frame.to_numpy().reshape(2, 7, 48, 30)
    assert np.array_equal(rows[0, 3], jazz.encode(tune)[72:120])
    for twelve in (slice(2, 14), slice(18, 30)):
        assert np.array_equal(rows[1, ..., twelve], np.roll(rows[0, ..., twelve], 5, axis=-1))
    for first, count in jazz.groups():
        assert (rows.reshape(14, -1)[:, first : first + count].sum(axis=1) == 1).all()
    with pytest.raises(ValueError, match="shorter than a window"):
        jazz.windows("c4")
    with pytest.raises(ValueError, match="more than 1 GB"):
        jazz.windows([tune] * 2000, keys=12)


def test_the_corpus_is_read_as_it_is_described(corpus):
    pitches = [note.pitch for lick in corpus for note in lick.notes]
    assert (len(corpus), min(pitches), max(pitches)) == (300, 55, 89)
    assert {jazz.encode(lick).size for lick in corpus} == {5760}
    assert all(jazz.decode(jazz.encode(lick)) == lick.notes for lick in corpus)


def test_our_own_licks_differ_and_come_to_rest_on_the_chord():
    licks = jazz.licks(100)
    assert len({lick.notes for lick in licks}) > 95
    assert all(lick.on_chord()[-1] for lick in licks)
    assert 0.7 < jazz.chord_tone_share(licks) < 0.9
    assert licks[:3] == jazz.licks(3) != jazz.licks(3, seed=1)
