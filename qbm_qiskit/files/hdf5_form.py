"""HamLib's HDF5 files, whose data sets hold OpenFermion's text."""

from __future__ import annotations

from typing import Any

from .._runtime import require_extra
from .atomic import PathLike
from .grammar import starts_as_a_sum
from .keys import choose_key


def hdf5_text(path: PathLike, key: str | None, most_bytes: int) -> tuple[str, str]:
    """Return the name and the text of one data set."""
    require_extra("hdf5", "reading HDF5", "h5py")
    import h5py

    names = []

    def collect(name: str, item: Any) -> None:
        if (
            isinstance(item, h5py.Dataset)
            and item.size == 1
            and h5py.check_string_dtype(item.dtype)
        ):
            names.append(name)

    try:
        with h5py.File(path, "r") as file:
            file.visititems(collect)

            def holds_terms(name: str) -> bool:
                return starts_as_a_sum(file[name][...].item()[:200].decode(errors="replace"))

            name = choose_key(key, names, holds_terms)
            data: bytes = file[name][...].item()
    except (OSError, RuntimeError, KeyError) as error:
        raise ValueError(f"this HDF5 file is damaged: {error}") from None
    if len(data) > most_bytes:
        raise ValueError(f"{name} has {len(data) >> 20} MiB; the limit is {most_bytes >> 20}")
    return name, data.decode()
