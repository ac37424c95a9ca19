"""What a thread knows about the job that it is part of."""

from __future__ import annotations

import threading

worker = threading.local()


def works_alone() -> bool:
    """Tell whether this thread must keep to one core, and show no progress."""
    return bool(getattr(worker, "alone", False))
