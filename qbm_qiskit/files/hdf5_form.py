"""HamLib's HDF5 files, whose data sets hold OpenFermion's text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._runtime import require_extra
from .atomic import PathLike
from .extras import Extras, counts_qubits
from .grammar import starts_as_a_sum
from .trees import Place, choose, judge_others, key_of, spellings


def _text_of(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _values(items: dict[Place, Any], unread: set[Place]) -> Iterator[tuple[Place, str]]:
    """Yield the attributes, and the first value of each data set that is not to stay `unread`."""
    for place, item in items.items():
        yield from (((*place, name), _text_of(value)) for name, value in item.attrs.items())
        if getattr(item, "size", 0) and place not in unread:
            yield place, _text_of(item[(0,) * item.ndim]) + ", ..." * (item.size > 1)


def hdf5_text(path: PathLike, key: str | None, extras: Extras, most_bytes: int) -> tuple[str, str]:
    """Return the name and the text of one data set, and hand on what stands beside it."""
    require_extra("hdf5", "reading HDF5", "h5py")
    import h5py

    try:
        with h5py.File(path, "r") as file:
            items: dict[Place, Any] = {(): file}
            file.visititems(lambda name, item: items.update({tuple(name.split("/")): item}))
            texts = {
                place: item.asstr(errors="replace")
                for place, item in items.items()
                if getattr(item, "size", 0) == 1 and h5py.check_string_dtype(item.dtype)
            }
            places = [place for place in texts if key and key_of(place) in spellings(key)]
            places = places or [own for own in texts if starts_as_a_sum(texts[own][...].item())]
            chosen = places[choose(key, places)]
            text: str = texts[chosen][...].item()
            # HamLib has hundreds of long texts, of which a key leaves out all but a size.
            outside = [own for own in texts if key and not key_of(own).startswith(spellings(key))]
            unread = {chosen, *(own for own in outside if not counts_qubits(str(own[-1])))}
            others = (each for each in _values(items, unread) if not starts_as_a_sum(each[1]))
            judge_others(others, chosen, key, extras)
    except (OSError, RuntimeError, KeyError) as error:
        raise ValueError(f"this HDF5 file is damaged: {error}") from None
    if len(text) > most_bytes:
        raise ValueError(f"its text has {len(text) >> 20} MiB; the limit is {most_bytes >> 20}")
    return key_of(chosen), text
