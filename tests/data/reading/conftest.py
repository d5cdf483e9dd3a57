import re
from ast import literal_eval

import pytest

import nblab as nl


@pytest.fixture
def table():
    """Reads text or bytes, and gives each column as a list with None for a gap."""

    def read(content, **arguments):
        frame = nl.read(
            content.encode() if isinstance(content, str) else content, **arguments
        ).frame
        return frame.astype(object).where(frame.notna(), None).to_dict("list")

    return read


@pytest.fixture
def advice():
    """Expects a refusal that matches `cause`, and gives the arguments that it suggests."""

    def refused(content, cause, **arguments):
        with pytest.raises(ValueError, match=cause) as refusal:
            nl.read(content.encode() if isinstance(content, str) else content, **arguments)
        argument = r"""(\w+)=("[^"]*"|\([^)]*\)|\[[^]]*\]|True|False)"""
        found = re.findall(argument, str(refusal.value))
        return [{name: literal_eval(value)} for name, value in found]

    return refused
