"""Files through Spark's own file systems, so that any URI that Spark can reach works."""

import hashlib
from dataclasses import dataclass
from typing import Any

from pyspark.sql import SparkSession

_CHECKSUMMED = ("LocalFileSystem", "ProxyLocalFileSystem")


@dataclass(frozen=True)
class Entry:
    path: str
    name: str
    size: int
    modified: float
    is_folder: bool


class Files:
    def __init__(self, spark: SparkSession) -> None:
        self._jvm: Any = spark._jvm
        self._configuration = spark._jsparkSession.sessionState().newHadoopConf()

    def _open(self, location: str) -> tuple[Any, Any]:
        path = self._jvm.org.apache.hadoop.fs.Path(location)
        system = path.getFileSystem(self._configuration)
        # Hadoop's local checksum files go stale when a write is cut short or a user edits a file.
        return (
            system.getRaw() if system.getClass().getSimpleName() in _CHECKSUMMED else system,
            path,
        )

    def exists(self, location: str) -> bool:
        system, path = self._open(location)
        return system.exists(path)

    def qualified(self, location: str) -> str:
        """The location as the paths of its entries spell it."""
        system, path = self._open(location)
        return system.makeQualified(path).toString()

    def local_path(self, location: str) -> str | None:
        """The path on the driver's own disk, if that is where the location points."""
        system, path = self._open(location)
        uri = system.makeQualified(path).toUri()
        return uri.getPath() if uri.getScheme() == "file" else None

    def children(self, location: str) -> list[Entry]:
        """What a folder holds; a file lists itself; a missing location is empty."""
        system, path = self._open(location)
        statuses = system.listStatus(path) if system.exists(path) else []
        entries = [
            Entry(
                status.getPath().toString(),
                status.getPath().getName(),
                status.getLen(),
                status.getModificationTime() / 1000,
                status.isDirectory(),
            )
            for status in statuses
        ]
        return sorted(entries, key=lambda entry: entry.name)

    def data_files(self, location: str) -> list[Entry]:
        """The files that Spark would read below a location."""
        found = []
        for entry in self.children(location):
            if not entry.name.startswith(("_", ".")):
                found += self.data_files(entry.path) if entry.is_folder else [entry]
        return found

    def signature(self, location: str) -> str:
        """Changes when any file below the location does."""
        listing = [(file.name, file.size, file.modified) for file in self.data_files(location)]
        return hashlib.sha256(repr(listing).encode()).hexdigest()[:16]

    def read(self, location: str, limit: int = 2**31 - 16, decompress: bool = False) -> bytes:
        """To `decompress` is to see what Spark would, which goes by the name's ending."""
        system, path = self._open(location)
        stream = system.open(path)
        try:
            if decompress:
                codecs = self._jvm.org.apache.hadoop.io.compress.CompressionCodecFactory
                codec = codecs(self._configuration).getCodec(path)
                stream = codec.createInputStream(stream) if codec else stream
            return bytes(stream.readNBytes(limit))
        finally:
            stream.close()

    def write(self, location: str, content: str) -> None:
        system, path = self._open(location)
        stream = system.create(path, True)
        try:
            stream.write(content.encode())
        finally:
            stream.close()

    def delete(self, location: str) -> None:
        system, path = self._open(location)
        system.delete(path, True)
