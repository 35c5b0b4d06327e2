"""The verdicts that need the whole program. The tables in tests/unit/verdicts have the rest."""
