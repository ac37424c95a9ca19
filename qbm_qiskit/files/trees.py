"""Files that are a tree of entries: picking one Hamiltonian, and judging the entries around it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Sequence

from .extras import Extras

# The names of the entries from the top down. Those of a list's items are numbers.
Place = tuple[str | int, ...]

_KEYS_TO_LIST = 20
_METADATA = re.compile(r"_*(?:meta|info|header|attr|propert|param)\w*", re.I)


def key_of(place: Place) -> str:
    return "/".join(map(str, place))


def spellings(key: str) -> tuple[str, str]:
    """Return the keys that this one may mean, whose parts are joined by slashes or by dots."""
    path = posixpath.normpath(key).strip("/")
    return path, path.replace(".", "/")


def choose(key: str | None, candidates: Sequence[Place]) -> int:
    """Return which of the candidates is at `key`, or else is the only one below it."""
    keys = list(map(key_of, candidates))
    found = keys
    if key is not None:
        folders = tuple(f"{path}/" for path in spellings(key))
        found = [each for each in keys if f"{each}/" in folders]
        found = found or [each for each in keys if each.startswith(folders)]
    if len(found) == 1:
        return keys.index(found[0])
    if not keys:
        raise ValueError("the file holds no qubit operator")
    problem = "choose an entry with --key"
    if key is not None:
        problem = f"the key {key!r} {'names several entries' if found else 'holds no Hamiltonian'}"
    listed = [each or "/" for each in found or keys]
    names = ", ".join(listed[:_KEYS_TO_LIST]) + " and more" * (len(listed) > _KEYS_TO_LIST)
    raise ValueError(f"{problem}; the keys that hold a Hamiltonian are {names}")


def judge_others(
    others: Iterable[tuple[Place, str]], chosen: Place, key: str | None, extras: Extras
) -> None:
    """Judge the values that are no terms. Outside the key's entry, only a size counts."""
    depth = key_of(chosen)[: len(spellings(key)[0])].count("/") + 1 if key else 0
    for place, value in others:
        names = [part for part in place if isinstance(part, str)] or [key_of(place)]
        if any(map(extras.ignores, names)):
            continue
        folder = tuple(part for part in place[:-1] if not _METADATA.fullmatch(str(part)))
        if chosen[: len(folder)] == folder or chosen[: len(place) - 1] == place[:-1]:
            extras.size(str(place[-1]), value)
        if place[:depth] == chosen[:depth]:
            where = f"in {key_of(place[:-1]):.60}" if place[:-1] else "at the top"
            extras.entry(where, names[-1], value)
            extras.order(where, names[-1], f"{names[-1]} {value}")
