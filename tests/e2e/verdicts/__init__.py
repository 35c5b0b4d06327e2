"""Floods, scans and honest traffic from a seeded generator. WEIR_SEED chooses other traffic."""

import pytest

pytest.register_assert_rewrite("verdicts.checks")
