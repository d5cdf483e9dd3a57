"""Options are declared once; checks, constructors, reprs, forms and saved forms follow."""

import copy
import difflib
import inspect
import math
import numbers
import pkgutil
from collections.abc import Callable, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, overload

import numpy as np

from nblab.display import Shown
from nblab.events import Observable

T = TypeVar("T")
Range = tuple[float | None, float | None]

REQUIRED: Any = inspect.Parameter.empty
"""The default of an option that must be given."""

_KINDS = {int: "a whole number", float: "a number", bool: "True or False", str: "text"}


class Option(Generic[T]):
    """One setting of a part.

    `kind` is the default's type unless given. `range` includes its ends, except those named in
    `without`. None is allowed if it is the default or `optional` is set. For any other shape of
    value, `convert` returns it tidied, or raises a ValueError that says what was expected
    ("a pair of numbers").
    """

    def __init__(
        self,
        default: T,
        *,
        help: str = "",
        kind: type | None = None,
        range: Range = (None, None),
        without: Sequence[float] = (),
        choices: Sequence[T] = (),
        optional: bool = False,
        keyword_only: bool = False,
        convert: Callable[[Any], T] | None = None,
    ) -> None:
        self.name = ""
        self.default = default
        self.help = self.__doc__ = help
        self.kind = kind or (object if default is None or default is REQUIRED else type(default))
        self.range = range
        self.without = tuple(without)
        self.choices = tuple(choices)
        self.optional = optional or default is None
        self.keyword_only = keyword_only
        self.convert = convert

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, part: None, owner: type) -> Self: ...
    @overload
    def __get__(self, part: object, owner: type) -> T: ...
    def __get__(self, part: object, owner: type) -> Self | T:
        return self if part is None else vars(part)[self.name]

    def __set__(self, part: Any, value: T) -> None:
        part.set(**{self.name: value})

    def checked(self, value: Any, owner: str) -> Any:
        """`value` as a plain Python value, or a ValueError that names `owner` and this option."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None and self.optional:
            return None
        try:
            return self.convert(value) if self.convert else self._plain(value)
        except ValueError as expected:
            raise ValueError(
                f"{owner}'s {self.name} must be {expected}, but it is {value!r:.80}."
            ) from None

    def _plain(self, value: Any) -> Any:
        if self.choices:
            if not any(type(value) is type(c) and value == c for c in self.choices):
                raise ValueError(f"one of {', '.join(map(repr, self.choices))}")
        elif self.kind in (int, float):
            if not self._is_number_in_range(value):
                raise ValueError(_KINDS[self.kind] + self._range_in_words())
            return self.kind(value)
        elif not isinstance(value, self.kind):
            if isinstance(value, type) and issubclass(value, self.kind):
                raise ValueError(f"made with brackets, as in {value.__name__}()")
            article = "an" if self.kind.__name__[0] in "AEIOU" else "a"
            raise ValueError(_KINDS.get(self.kind, f"{article} {self.kind.__name__}"))
        return value

    def _is_number_in_range(self, value: Any) -> bool:
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            return False
        number: Any = value
        low, high = self.range
        # Kernels hold whole numbers in 64 bits and all others in float32.
        limit = 2**62 if self.kind is int else 3e38
        return bool(
            abs(number) < limit
            and (self.kind is float or number == math.floor(number))
            and (low is None or number >= low)
            and (high is None or number <= high)
            and number not in self.without
        )

    def _range_in_words(self) -> str:
        low, high = self.range
        ends = []
        if low is not None:
            ends.append(f"{'above' if low in self.without else 'at least'} {low:,}")
        if high is not None:
            ends.append(f"{'below' if high in self.without else 'at most'} {high:,}")
        return f" that is {' and '.join(ends)}" if ends else ""


def check(owner: str, name: str, value: Any, **allowed: Any) -> Any:
    """Check an argument of a call, by the rules and in the words of an `Option`."""
    option = Option(REQUIRED, help="", **allowed)
    option.name = name
    return option.checked(value, owner)


class Owner(Protocol):
    """Holds parts, and decides when a change to one takes effect."""

    def edit(self, part: "Part", changes: dict[str, Any]) -> None:
        """Make the change with `part.assign`, or raise and leave the part as it was."""


class Part(Observable, Shown):
    """Anything with options: a layer, a synapse, a loss, an optimizer or a plugin.

    The constructor takes the options in the order declared. A change emits "changed".

    >>> class Dial(Part):
    ...     level = Option(3, range=(0, 11), help="How loud.")
    >>> Dial(11)
    Dial(11)
    >>> Dial(12)
    Traceback (most recent call last):
    ValueError: Dial's level must be a whole number that is at least 0 and at most 11, but it is 12.
    """

    registry: ClassVar[dict[str, type["Part"]]] = {}
    """Every class of part by name. Defining a class again replaces the earlier one."""

    options: ClassVar[dict[str, Option[Any]]] = {}
    __signature__: ClassVar[inspect.Signature]
    _owner: Owner | None = None

    def __init_subclass__(cls, abstract: bool = False) -> None:
        declared: dict[str, Option[Any]] = {}
        for base in reversed(cls.__mro__):
            for name, option in vars(base).items():
                if isinstance(option, Option):
                    if name in declared and declared[name].keyword_only and not option.keyword_only:
                        del declared[name]  # It had no position, so it takes its new one.
                    declared[name] = option
        cls.options = dict(sorted(declared.items(), key=lambda item: item[1].keyword_only))
        kinds = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        cls.__signature__ = inspect.Signature(
            [
                inspect.Parameter(name, kinds[option.keyword_only], default=option.default)
                for name, option in cls.options.items()
            ]
        )
        if not abstract:
            Part.registry[cls.__name__] = cls

    def __init__(self, *values: Any, **named: Any) -> None:
        # A copy names every option, and binding them would be most of its cost.
        if values or named.keys() != self.options.keys():
            named = self._bound(values, named)
        vars(self).update(self._checked(named))
        self.check()

    def _bound(self, values: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        self._refuse_unknown(named)
        try:
            given = self.__signature__.bind(*values, **named)
        except TypeError as problem:
            name = type(self).__name__
            raise ValueError(f"{name}: {problem}. Write {name}{self.__signature__}.") from None
        given.apply_defaults()
        return given.arguments

    def check(self) -> None:
        """Raise a ValueError if options that are each allowed do not fit together."""

    def settings(self) -> dict[str, Any]:
        """Every option's value, by name."""
        return {name: vars(self)[name] for name in self.options}

    def set(self, **changes: Any) -> None:
        """Change several options at once. A refused change leaves all of them as they were."""
        self._refuse_unknown(changes)
        changes = self._checked(changes)
        trial = copy.copy(self)
        trial.assign(changes)
        trial.check()
        if self._owner is None:
            self.assign(changes)
        else:
            self._owner.edit(self, changes)
        self.emit("changed")

    def assign(self, values: dict[str, Any]) -> None:
        """Store checked values and tell nobody. For owners; users call `set`."""
        vars(self).update(values)

    def copy(self) -> Self:
        """The same settings, with no owner, no observers and nothing learned."""
        return type(self)(**self.settings())

    def _checked(self, values: dict[str, Any]) -> dict[str, Any]:
        owner = type(self).__name__
        return {name: self.options[name].checked(value, owner) for name, value in values.items()}

    def _refuse_unknown(self, values: dict[str, Any]) -> None:
        for name in values.keys() - self.options.keys():
            close = difflib.get_close_matches(name, self.options, n=1)
            advice = f"Did you mean {close[0]}?" if close else f"It has {list(self.options)}."
            raise ValueError(f"{type(self).__name__} has no option {name!r}. {advice}")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_owner"}

    def __repr__(self) -> str:
        """The call that makes this part, without the options left at their defaults."""
        first = next((name for name, option in self.options.items() if not option.keyword_only), "")
        shown = [
            repr(value) if name == first else f"{name}={value!r}"
            for name, value in chosen_settings(self).items()
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


def chosen_settings(part: Part) -> dict[str, Any]:
    """The options that are not at their defaults."""
    return {
        name: value
        for name, value in part.settings().items()
        if type(value) is not type(default := part.options[name].default) or value != default
    }


def owner_of(part: Part) -> Owner | None:
    """The net or experiment that holds it. Not an attribute, so an option may be named `owner`."""
    return part._owner


def set_owner(part: Part, owner: Owner | None) -> None:
    part._owner = owner


def register_parts_of(*packages: ModuleType) -> None:
    """Parts register when their modules are imported, which `nblab` puts off until first use."""
    for package in packages:
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            import_module(module.name)
