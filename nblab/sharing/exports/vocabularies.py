"""What an export needs to turn text into tokens, as plain data."""

from typing import Any

from nblab.data.plugins import Tokens
from nblab.data.preparation.pipeline import Preparation
from nblab.data.vocabulary import PATTERNS


def vocabularies_of(preparation: Preparation) -> dict[str, dict[str, Any]]:
    """For each column of text among the inputs, what `readers.tokens` takes."""
    return {
        column: {
            "pattern": PATTERNS[plugin.tokens],
            "lowercase": plugin.lowercase,
            "length": length,
            "tokens": list(state["vocabulary"]),
        }
        for plugin in preparation.chain
        if isinstance(plugin, Tokens) and "vocabulary" in (state := plugin.state_of("inputs") or {})
        for column, length in zip(state["columns"], state["lengths"], strict=True)
    }
