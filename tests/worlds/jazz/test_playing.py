import mido
import numpy as np
import pytest
from scipy.io import wavfile

from nblab.worlds import jazz


def onsets(path, channel=0):
    now, found = 0, []
    for message in mido.MidiFile(path):
        now += message.time
        if message.type == "note_on" and message.channel == channel:
            found.append((round(now, 2), message.note))
    return found


def test_midi_has_each_note_at_its_time_and_only_eighths_swing(tmp_path):
    tune, path = jazz.leadsheet("(tempo 60) Dm7 | c8 c8 d16 e16 f8 r4 a4"), tmp_path / "a.mid"
    tune.save(path, swing=False, band=False)
    assert onsets(path) == [(0, 60), (0.5, 60), (1, 62), (1.25, 64), (1.5, 65), (3, 69)]
    assert not onsets(path, 2)
    tune.save(path)
    assert [time for time, _ in onsets(path)] == [0, 0.67, 1, 1.25, 1.5, 3]
    assert {pitch % 12 for _, pitch in onsets(path, 1) + onsets(path, 2)} == {2, 5, 9, 0}
    kinds = [m.type for m in mido.MidiFile(path).tracks[0] if m.type.startswith("note")]
    assert kinds == ["note_on", "note_off"] * 6


def test_the_sound_has_the_right_pitches_at_the_right_times(tmp_path):
    jazz.leadsheet("a4 r4 a+4").save(tmp_path / "a.wav", tempo=60)
    rate, samples = wavfile.read(tmp_path / "a.wav")
    first, rest, last = samples[: 3 * rate].reshape(3, rate).astype(float)
    assert [abs(np.fft.rfft(second)).argmax() for second in (first, last)] == [440, 880]
    assert not rest[rate // 4 :].any()


def test_the_band_never_clips():
    assert 0.3 < abs(jazz.sound(jazz.licks(1)[0], tempo=400)).max() < 1


def test_a_refusal_leaves_the_file_alone(tmp_path):
    tune, path = jazz.leadsheet("c1 " * 500), tmp_path / "long.wav"
    path.write_text("earlier")
    with pytest.raises(ValueError, match="600 s at most"):
        tune.save(path)
    assert path.read_text() == "earlier"
    with pytest.raises(ValueError, match=".mid, .wav or .ls"):
        tune.save(tmp_path / "a.mp3")
