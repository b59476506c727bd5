"""The soak test. `python3 -m tests.soak --help` describes it."""
