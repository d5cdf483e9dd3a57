import re
import sys

import nblab as nl
from nblab.options import Part
from nblab.ui.editor import palette
from scripts import reference

DOCUMENTED = [
    kind for family, *_ in reference.FAMILIES.values() for kind in reference.built_in(family)
]


def test_the_page_is_as_the_blocks_are_now():
    fresh = reference.PAGE.read_text("utf-8") == reference.page()
    assert fresh, "docs/blocks.md is stale. Remake it with: python -m scripts.reference"


def test_it_has_all_that_the_editor_offers():
    """Other tests leave examples in the registry, and the rain predictor has its own page."""
    modules = {kind: sys.modules.get(kind.__module__) for kind in palette.kinds().values()}
    offered = [
        kind
        for kind, module in modules.items()
        if re.match(r"nblab\.(?!worlds\.rain)", kind.__module__) and hasattr(module, kind.__name__)
    ]
    assert len(offered) > 50
    assert [kind for kind in offered if kind not in DOCUMENTED] == []


def test_every_block_and_option_is_explained_in_sentences():
    for kind in DOCUMENTED:
        assert palette.summary(kind).endswith("."), kind
        for option in kind.options.values():
            assert option.help.endswith("."), (kind, option.name)
            assert reference.allowed(option), (kind, option.name)


def test_an_entry_has_the_formula_defaults_and_ranges_and_own_blocks_stay_out():
    text = "\n".join(reference.entry(nl.SGD, []))
    assert "step = momentum * last_step - learning_rate * gradient\nlast_step = step" in text
    assert "| `momentum` | `0.0` | a number, at least 0 and below 1 |" in text

    class Homemade(nl.Monitor):
        """Does nothing."""

    try:
        assert "Homemade" not in reference.page()
    finally:
        del Part.registry["Homemade"]
