"""Jazz, after RBM-Provisor: a belief net trains on licks, and then improvises over chords.

>>> from nblab.worlds import jazz
>>> exp = jazz.student(jazz.licks(20))
>>> exp.train(epochs=2)
>>> jazz.improvise(exp, "Dm7 | G7 | CM7 | / |")
<Leadsheet 'Take 0': 4 bars, ... notes over Dm7 G7 CM7>
"""

from nblab.worlds.jazz.encoding import decode, encode, groups, windows
from nblab.worlds.jazz.improvising import improvise, student
from nblab.worlds.jazz.notation import Chord, Note
from nblab.worlds.jazz.phrases import licks
from nblab.worlds.jazz.playing import midi, sound
from nblab.worlds.jazz.tunes import Leadsheet, chord_tone_share, leadsheet, read

__all__ = [
    "Chord",
    "Leadsheet",
    "Note",
    "chord_tone_share",
    "decode",
    "encode",
    "groups",
    "improvise",
    "leadsheet",
    "licks",
    "midi",
    "read",
    "sound",
    "student",
    "windows",
]
