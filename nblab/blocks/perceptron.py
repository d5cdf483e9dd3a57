"""Rosenblatt's perceptron: a step neuron, and the rule that teaches it without a slope."""

from nblab.blocks.layers import Layer
from nblab.blocks.losses import Loss
from nblab.blocks.optimizers import SGD, Optimizer
from nblab.compiler.formula import Number, formula


class Perceptron(Layer):
    """Fires 1 if a unit's input is above 0, and otherwise 0.

    As the output it learns by `PerceptronRule`, one row at a time. A step has no slope, so a
    hidden one keeps its weights, and so does every layer that only it follows.

    >>> import nblab as nl
    >>> bits = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> exp = nl.Experiment(nl.Net(nl.Input(), Perceptron()), nl.Data(bits, [0, 0, 0, 1]))
    >>> exp.train(50)
    >>> exp.predict(bits)
    array([0, 0, 0, 1])
    """

    output_range = (0.0, 1.0)
    usual_batch = 1

    @formula
    def value(x: Number) -> Number:
        return x > 0

    @formula
    def slope() -> Number:
        return 0

    def usual_optimizer(self) -> Optimizer:
        return SGD()


class PerceptronRule(Loss):
    """Counts a Perceptron's mistakes, and moves its line towards each row that it got wrong.

    With plain SGD, each weight changes by `learning_rate * (target - output) * input`.
    """

    partner = Perceptron

    @formula
    def value(y: Number, target: Number) -> Number:
        return abs(y - target)

    @formula
    def slope(y: Number, target: Number) -> Number:
        """A count has no slope, so this is the slope of how far a wrong sum is from 0."""
        return y - target
