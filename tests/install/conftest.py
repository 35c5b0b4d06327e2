"""These tests try the files of a release as its users would. scripts/check-install runs them."""

import contextlib

import pytest

from harness import Link, Namespace


@pytest.fixture
def link():
    with contextlib.closing(Namespace()) as sender, contextlib.closing(Namespace()) as receiver:
        yield Link(sender, receiver)


@pytest.fixture
def closing():
    """Call it with anything that has close(), to have that closed after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))
