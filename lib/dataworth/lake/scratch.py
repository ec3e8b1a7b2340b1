"""Intermediate data that outlives a lost executor or driver, and no more than its run."""

import hashlib
from collections.abc import Callable

from pyspark.sql import DataFrame, SparkSession

from dataworth.lake.files import Files

# A reader holds a whole row group, and by default the writer looks at its size every 10,000 rows.
_FOR_BYTE_BLOCKS = {
    "parquet.block.size": str(32 * 2**20),
    "parquet.page.size.row.check.min": "1",
    "parquet.page.size.row.check.max": "4",
    "parquet.enable.dictionary": "false",
    "parquet.column.statistics.enabled#data": "false",
    "parquet.page.write-checksum.enabled": "false",
    "compression": "uncompressed",
}


def scratch_root(folder: str) -> str:
    return f"{folder}/_scratch"


def read_note(files: Files, path: str) -> str | None:
    """A small text, or None if it was never written to its end."""
    content = files.read(path) if files.exists(path) else b""
    return content[:-1].decode() if content.endswith(b"\0") else None


class Scratch:
    def __init__(self, spark: SparkSession, folder: str, run_id: str) -> None:
        self._spark = spark
        self._files = Files(spark)
        self.folder = f"{scratch_root(folder)}/{hashlib.sha256(run_id.encode()).hexdigest()[:16]}"

    def has(self, name: str) -> bool:
        return self.note(f"{name}.done") is not None

    def keep(self, name: str, compute: Callable[[], DataFrame]) -> DataFrame:
        """Compute and store a DataFrame, unless an earlier attempt did. This cuts its lineage."""
        if not self.has(name):
            frame = compute()
            options = _FOR_BYTE_BLOCKS if ("data", "binary") in frame.dtypes else {}
            frame.write.mode("overwrite").options(**options).parquet(f"{self.folder}/{name}")
            self.write_note(f"{name}.done", frame.schema.toDDL())
        return self.read(name)

    def read(self, name: str) -> DataFrame:
        schema = self.note(f"{name}.done") or ""
        return self._spark.read.schema(schema).parquet(f"{self.folder}/{name}")

    def drop(self, name: str) -> None:
        self._files.delete(f"{self.folder}/{name}.done")
        self._files.delete(f"{self.folder}/{name}")

    def note(self, name: str) -> str | None:
        return read_note(self._files, f"{self.folder}/{name}")

    def write_note(self, name: str, text: str) -> None:
        self._files.write(f"{self.folder}/{name}", text + "\0")

    def clear(self) -> None:
        self._files.delete(self.folder)
