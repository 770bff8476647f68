"""Reads the Parquet shards of datasets and of batches of parse results."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from pagefork.errors import DamagedFileError, require_version
from pagefork.storage import files

VERSION_KEY = "pagefork_format_version"


def shards_in(folder: str) -> list[str]:
    """The names of the folder's shards.

    Hidden files do not count, since macOS puts a `._NAME` beside each copied file.
    """
    return [name for name in files.names_in(folder) if name.endswith(".parquet") and not name.startswith(".")]


@contextmanager
def open_shard(location: str, schema: pa.Schema, cure: str) -> Iterator[pq.ParquetFile]:
    """Opens a shard without read-ahead, since s3fs would otherwise fetch 50 MiB for each request.

    Each version of a format only adds columns, so every earlier one is read too. A damaged shard raises an error that
    names the file and ends with `cure`.
    """
    fs, path = files.locate(location)
    with fs.open(path, cache_type="none") as stream:
        try:
            shard = pq.ParquetFile(stream, pre_buffer=True)
            newest = schema.metadata[VERSION_KEY.encode()].decode()
            if (found := metadata(shard).get(VERSION_KEY, newest)) not in map(str, range(1, int(newest))):
                require_version(location, found, newest)
            if missing := [name for name in schema.names[:2] if name not in shard.schema_arrow.names]:
                raise DamagedFileError(
                    f"{location} is not one of pagefork's shards: it has no column {missing[0]}; move it"
                )
            yield shard
        except (pa.ArrowInvalid, OSError) as error:
            # pyarrow reports a corrupt page as a plain OSError. The system's and the stores' errors are more specific.
            if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
                raise
            raise DamagedFileError(f"{location} is damaged or cut off; {cure}") from error


def metadata(shard: pq.ParquetFile) -> dict[str, str]:
    pairs = (shard.schema_arrow.metadata or {}).items()
    return {key.decode(errors="replace"): value.decode(errors="replace") for key, value in pairs}


def is_our_shard(location: str, schema: pa.Schema) -> bool:
    try:
        with open_shard(location, schema, "") as shard:
            return VERSION_KEY in metadata(shard)
    except DamagedFileError:
        return False
