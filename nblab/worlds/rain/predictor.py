"""The rain predictor: its stream, its plugin, its net, and how well it does."""

from typing import Any

import numpy as np
import pandas as pd

import nblab as nl
from nblab.worlds.rain.radar import HEAVY, Radar
from nblab.worlds.rain.regions import regions

FRAMES = 6
"""The frames in one sample."""
LEADS = (1, 2, 4, 7, 10)
"""The lead times: how many frames after a sample's last each prediction is for."""


class GapNormalizer(nl.Plugin):
    """Scales intensities into (0, 1), and opens a gap between light and heavy rain.

    >>> data = nl.Data([0, 30, 60, 160]) | GapNormalizer(0.5)
    >>> data.preview()["x0"].tolist()
    [0.0, 0.125, 0.75, 1.0]
    """

    gap = nl.Option(0.3, range=(0, 1), help="The share of the range that is left empty.")
    heavy = nl.Option(float(HEAVY), range=(1, None), help="The least intensity of heavy rain.")

    def learn(self, values: np.ndarray) -> dict[str, Any]:
        return {"peak": max(float(np.nanmax(values)), self.heavy + 1)}

    def apply(self, values: np.ndarray, state: dict[str, Any]) -> np.ndarray:
        each = (1 - self.gap) / 2
        light = np.minimum(values, self.heavy) * (each / self.heavy)
        beyond = np.maximum(values - self.heavy, 0) * (each / (state["peak"] - self.heavy))
        return np.asarray(light + beyond + (values >= self.heavy) * np.float32(self.gap))


class Lookout(nl.Composite):
    """Watches one region, frame by frame, and keeps what it has seen in a small Elman net."""

    pixels = nl.Option(100, range=(1, None), help="Pixels in its region.")
    units = nl.Option(4, range=(1, None), help="Numbers that it reports.")

    def net(self) -> nl.Net:
        # Neighbouring pixels rise and fall together, so a plain sum of thousands would swamp the
        # units at the first step. A mean lets regions of any size learn at one rate.
        mean = nl.Linear(self.units, beta=4 / self.pixels, bias=False, name="mean")
        net = nl.Net(nl.Input(self.pixels), mean)
        state, memory = net.add(nl.Tanh(name="state")), net.add(nl.Context(time_constant=0))
        net.connect(mean, state, nl.Direct())
        net.connect(state, memory)
        net.connect(memory, state)
        return net


def net(shrink: int = 1) -> nl.Net:
    """An Input and a Lookout for each region, all joined to give ten yes-or-no answers."""
    whole = nl.Net(nl.Concat(name="reports"), nl.Sigmoid(2 * len(LEADS), name="answers"))
    for name, mask in regions(shrink).items():
        pixels = int(mask.sum())
        region = whole.add(nl.Input((FRAMES, pixels), name=name))
        lookout = whole.add(Lookout(pixels, name=f"{name} lookout"))
        whole.connect(region, lookout)
        whole.connect(lookout, "reports")
    return whole


def in_town(radar: Radar) -> np.ndarray:
    """(time, 2): whether there is any rain in the town, and whether there is heavy rain."""
    worst = radar.frames[:, regions(radar.shrink)["bullseye"]].max(axis=1)
    return np.stack([worst > 0, worst >= HEAVY], axis=1).astype(np.float32)


def veto(radar: Radar) -> np.ndarray:
    """The starts of the samples that a jammed frame would spoil, as an input or as an answer."""
    used = np.array([*range(FRAMES), *(FRAMES - 1 + lead for lead in LEADS)])
    starts = np.unique(radar.jammed[:, None] - used)
    return starts[starts >= 0]


def stream(radar: Radar) -> nl.Stream:
    """Six frames of each region, with the town's rain at each lead time."""
    cut = {name: radar.frames[:, mask] for name, mask in regions(radar.shrink).items()}
    samples = nl.Stream.windows(
        cut, FRAMES, LEADS, target=in_town(radar), veto=veto(radar), scale=None
    )
    return samples | GapNormalizer()


def experiment(radar: Radar, seed: int = 0) -> nl.Experiment:
    """Ready to train. A few epochs are enough."""
    settings: dict[str, Any] = {"loss": nl.BinaryCrossEntropy(), "batch_size": 16, "seed": seed}
    return nl.Experiment(net(radar.shrink), stream(radar), optimizer=nl.Adam(0.01), **settings)


def scores(exp: nl.Experiment, radar: Radar) -> pd.DataFrame:
    """The share of right answers, beside two forecasts that need no net. Use a fresh radar."""
    town, masks = in_town(radar), regions(radar.shrink)
    starts = np.setdiff1d(np.arange(len(town) - FRAMES + 1 - LEADS[-1]), veto(radar))
    cut = {name: radar.frames[:, mask] for name, mask in masks.items()}
    probabilities = []
    for some in np.array_split(starts, 1 + len(starts) // 16):  # A sample is up to 4 MB.
        times = some[:, None] + np.arange(FRAMES)
        probabilities.append(exp.predict({name: frames[times] for name, frames in cut.items()}))

    now = starts + FRAMES - 1
    actual = town[now[:, None] + LEADS].reshape(len(now), -1)
    forecasts = {
        "net": np.concatenate(probabilities) > 0.5,
        "same as now": np.tile(town[now], len(LEADS)),
        "the usual": actual.mean(axis=0) > 0.5,
    }
    questions = pd.MultiIndex.from_product([LEADS, ["any", "heavy"]], names=["lead", "rain"])
    right = {name: (said == actual).mean(axis=0) for name, said in forecasts.items()}
    return pd.DataFrame(right, questions)
