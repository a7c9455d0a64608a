"""Earlier names, until every kind has moved."""

from quadflow.runtime.guard import HOW_TO_CONFIRM
from quadflow.runtime.start import spec_edited, still_staged

ALLOW_SHRINK = HOW_TO_CONFIRM
__all__ = ["ALLOW_SHRINK", "spec_edited", "still_staged"]
