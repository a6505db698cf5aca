"""Errors and warnings, recognised by their key words in any order and letter case."""

import re
from contextlib import contextmanager

import pytest

import remflow


def holding(*words):
    return "(?is)" + "".join(f"(?=.*{re.escape(word)})" for word in words)


@contextmanager
def refused(*words, kind=ValueError):
    """Expect one of remflow's own errors, not one that a library let through."""
    with pytest.raises(kind, match=holding(*words)) as caught:
        yield caught
    assert isinstance(caught.value, remflow.RemflowError)


@contextmanager
def warned(*words, kind=UserWarning):
    """Expect exactly one warning."""
    with pytest.warns(kind, match=holding(*words)) as caught:
        yield caught
    assert len(caught) == 1, [str(warning.message) for warning in caught]
