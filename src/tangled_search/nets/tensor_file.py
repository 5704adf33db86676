"""Arrays in one safetensors file, with a checksum and a description in JSON."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.storage.documents import blaming_damage
from tangled_search.core.storage.files import write_atomically
from tangled_search.core.units import format_bytes

MAX_FILE_BYTES = 2_000_000_000
_METADATA_KEY = "tangled-search"


def write_tensors(path: Path, arrays: Mapping[str, Array], metadata: Mapping[str, Any]) -> None:
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    text = json.dumps({**metadata, "checksum": checksum(arrays)})
    write_atomically(path, safetensors.numpy.save(contiguous, {_METADATA_KEY: text}))


def read_tensors(path: Path, latest_format: int) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arrays and the metadata, once the format and the checksum have been checked."""
    if not path.is_file():
        raise InputError(f"There is no model at {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {format_bytes(MAX_FILE_BYTES)} for a model.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(_METADATA_KEY)
            arrays = {name: file.get_tensor(name) for name in (file.keys() if text else ())}
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is truncated, or is not a safetensors file: {error}.") from None
    if text is None:
        raise InputError(f"{path} is not a tangled-search model.")
    with blaming_damage(path):
        metadata = json.loads(text)
        if metadata["format"] > latest_format:
            raise InputError(f"{path} has format {metadata['format']}, which needs a newer tangled-search.")
        if metadata["checksum"] != checksum(arrays):
            raise InputError(f"{path} is damaged: its checksum does not match.")
    return arrays, metadata


def checksum(arrays: Mapping[str, Array]) -> int:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].tobytes(), total)
    return total
