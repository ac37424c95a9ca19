"""Progress bars."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

from .thread_state import works_alone

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Iterate, with a bar on standard error in a terminal or notebook, if the work lasts."""
    if works_alone():
        return iter(items)
    hidden = False if "ipykernel" in sys.modules else None
    bar: Iterable[Item] = tqdm(
        items, desc=label, total=total, delay=1.5, leave=False, disable=hidden
    )
    return iter(bar)
