import pytest

from .internet import Internet


@pytest.fixture
def internet(namespaces):
    """It asks for `namespaces` so that its tests are marked as needing the kernel."""
    with Internet() as places:
        yield places
