"""Will it rain in the town? A net watches the radar and answers for five lead times.

>>> from nblab.worlds import rain
>>> radar = rain.Radar(frames=300, shrink=10)
>>> exp = rain.experiment(radar)
>>> exp.train(epochs=1)
>>> rain.scores(exp, radar).shape
(10, 3)
"""

from nblab.worlds.rain.predictor import GapNormalizer, Lookout, experiment, net, scores, stream
from nblab.worlds.rain.radar import Radar
from nblab.worlds.rain.regions import regions

__all__ = ["GapNormalizer", "Lookout", "Radar", "experiment", "net", "regions", "scores", "stream"]
