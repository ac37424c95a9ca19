"""Picking one of the Hamiltonians in a file that has a tree of entries."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

_KEYS_TO_LIST = 20


def key_error(problem: str, working: Iterable[str]) -> ValueError:
    """Return an error that lists the first of the keys that would work."""
    listed = list(islice(working, _KEYS_TO_LIST + 1))
    if not listed:
        return ValueError("no entry holds a Hamiltonian")
    names = ", ".join(listed[:_KEYS_TO_LIST]) + " and more" * (len(listed) > _KEYS_TO_LIST)
    return ValueError(f"{problem}; the keys that hold a Hamiltonian are {names}")


def choose_key(
    key: str | None, candidates: Sequence[str], works: Callable[[str], bool] = bool
) -> str:
    """Return the one path among `candidates` that is `key`, or lies below it.

    Its parts are joined by slashes, for which a key may also have dots. An error lists the
    candidates that `works` accepts.
    """
    found = list(candidates)
    if key is not None:
        paths = key.strip("/"), key.replace(".", "/")
        found = [each for each in candidates if each in paths]
        found = found or [
            each for each in candidates if each.startswith(tuple(f"{p}/" for p in paths))
        ]
    if len(found) == 1:
        return found[0]
    problem = "choose an entry with --key"
    if key is not None:
        problem = f"the key {key!r} {'names several entries' if found else 'is not there'}"
    raise key_error(problem, filter(works, found or candidates))
