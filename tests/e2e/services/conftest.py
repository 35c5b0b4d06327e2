import os

import pytest

from .internet import Internet


@pytest.fixture
def internet(namespaces):
    """It asks for `namespaces` so that its tests are marked as needing the kernel. Its threads and
    programs get a high priority, or the tests that run beside it would make every server slow."""
    os.nice(-15)
    try:
        with Internet() as places:
            yield places
    finally:
        os.nice(15)
