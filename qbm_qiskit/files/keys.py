"""Picking one of the Hamiltonians in a file that has a tree of entries."""

from __future__ import annotations

from collections.abc import Sequence

_KEYS_TO_LIST = 20


def choose_key(key: str | None, candidates: Sequence[str]) -> str:
    """Return the one path among `candidates` that is `key`, or lies below it.

    Its parts are joined by slashes, for which a key may also have dots.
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
    if not candidates:
        raise ValueError("no entry holds a Hamiltonian")
    problem = "choose an entry with --key"
    if key is not None:
        problem = f"the key {key!r} {'names several entries' if found else 'is not there'}"
    listed = found or candidates
    more = f" and {len(listed) - _KEYS_TO_LIST} more" * (len(listed) > _KEYS_TO_LIST)
    raise ValueError(
        f"{problem}; the keys that hold a Hamiltonian are {', '.join(listed[:_KEYS_TO_LIST])}{more}"
    )
