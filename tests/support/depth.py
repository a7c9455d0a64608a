"""How far the random tests search. TEST_DEPTH multiplies their seeds, steps and faults."""

import os

DEPTH = int(os.environ.get("TEST_DEPTH", "1"))
