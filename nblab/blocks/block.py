"""What all blocks share: formulas that become rules, and options that reach them by name."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from nblab.compiler.formula import OWN, Formula, Number
from nblab.kernels.tape import OperandKind, Rule
from nblab.options import Option, Part

_OPERANDS = frozenset(
    {"clipping", "correct", "counts", "delta", "dy", "key", "loss", "middle", "offset", "row"}
    | {"scale", "share", "squares", "t", "training", "x_bias", "x_delta"}
)
"""Names that rules use for themselves. An option that has one goes by another inside them."""

_OTHER_WORDS_FOR_SLOPE = ("derivative", "backward", "gradient", "grad", "prime")


class Block(Part, abstract=True):
    """A layer, synapse, loss or optimizer.

    A user's own is checked and compiled when its class is defined.
    """

    formulas: ClassVar[tuple[str, ...]] = ()
    """The methods that are formulas, with or without the mark. The first must be written."""

    def __init_subclass__(cls, abstract: bool = False) -> None:
        super().__init_subclass__(abstract=True)
        if own := not cls.__module__.startswith("nblab."):
            cls._refuse_confusing_names()
        for name in cls.formulas:
            if (written := vars(cls).get(name)) and not isinstance(written, Formula):
                setattr(cls, name, Formula(getattr(written, "__func__", written)))
        if abstract:
            return
        if own:
            from nblab.kernels.cpu.cpu_device import compile_rules

            if cls.formulas and not hasattr(cls, cls.formulas[0]):
                raise ValueError(f"{cls.__name__} needs a formula named {cls.formulas[0]}.")
            rules = cls.rules()
            cls.check_derivative()
            compile_rules(rules)
        Part.registry[cls.__name__] = cls

    @classmethod
    def _refuse_confusing_names(cls) -> None:
        if cls.formulas and "__init__" in vars(cls):
            raise ValueError(
                f"{cls.__name__} must not have an __init__, since its formulas and its copies "
                "would miss what that sets. Declare each setting, as in alpha = nl.Option(1.0)."
            )
        for name, value in vars(cls).items():
            if name in _OTHER_WORDS_FOR_SLOPE and "slope" in cls.formulas:
                raise ValueError(f"{cls.__name__}.{name} would never be used. Name it slope.")
            inherited = getattr(super(cls, cls), name, None)
            taken = name in (*cls.formulas, "x", "y", "target", "gradient") or callable(inherited)
            if taken and isinstance(value, Option):
                raise ValueError(
                    f"{cls.__name__} cannot have an option named {name}, which already means "
                    "something in a block. Choose another name."
                )

    @classmethod
    def rules(cls) -> list[Rule]:
        """Every rule that a block of this class may put on a tape."""
        return []

    @classmethod
    def written_slope(cls) -> Formula | None:
        """The derivative that was written for its value, if any. An inherited one may not fit."""
        owner = next(base for base in cls.__mro__ if {"value", "slope"} & vars(base).keys())
        return getattr(cls, "slope") if "slope" in vars(owner) else None  # noqa: B009

    @classmethod
    def check_derivative(cls) -> None:
        """Raise a ValueError if a derivative that was written by hand is wrong."""

    @classmethod
    def numbers(cls) -> dict[str, float]:
        """The options that its formulas may name, with their defaults."""
        return {
            OWN * (name in _OPERANDS) + name: (
                option.default if isinstance(option.default, int | float) else 1.0
            )
            for name, option in cls.options.items()
            if not (option.optional or option.convert)
            and (option.kind in (int, float) or (option.kind is bool and not option.keyword_only))
        }

    @classmethod
    def rule(
        cls,
        function: Callable[..., Mapping[str, Number]],
        *,
        flat: bool = False,
        **kinds: OperandKind,
    ) -> Rule:
        """A rule whose `function` also gets the options, as scalars."""
        return Rule(function, dict.fromkeys(cls.numbers(), OperandKind.SCALAR) | kinds, flat=flat)

    def scalars(self) -> dict[str, Any]:
        return {name: float(getattr(self, name.removeprefix(OWN))) for name in self.numbers()}


def _name_of(block: Any) -> str:
    name = getattr(block, "name", block)
    if not isinstance(name, str):
        raise ValueError("a layer or synapse that is already in the net, or its name")
    return name


class Placed(Block, abstract=True):
    """A block that has a place in a net: a layer or a synapse."""

    name: Option[str | None] = Option(
        None, kind=str, keyword_only=True, help="Its name in pictures, weights and messages."
    )

    shares: Any = None
    """The name of the block whose weights it uses, if it has that option and it is set."""


class Learning(Placed, abstract=True):
    """A placed block that has weights of its own."""

    frozen = Option(False, keyword_only=True, help="Whether its own weights stay as they are.")
    shares: Option[str | None] = Option(
        None,
        kind=str,
        keyword_only=True,
        convert=_name_of,
        help="The name of a block like it, whose weights it uses in place of its own.",
    )
