import pytest

from harness.cgroup import Cgroup


@pytest.fixture
def cgroup(namespaces):
    with Cgroup() as made:
        yield made
