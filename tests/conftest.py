import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Read when numba is imported, here and in Spark's workers. Checked code gets a cache of its own.
os.environ["NUMBA_BOUNDSCHECK"] = "1"

from dataworth.lake.session import kernel_cache, local_session  # noqa: E402
from dataworth.synthetic.concerts import World  # noqa: E402
from dataworth.synthetic.lake import write_lake  # noqa: E402

os.environ["NUMBA_CACHE_DIR"] = kernel_cache()


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """The one Spark session. Its zone is not UTC, so that a result which depends on it shows."""
    session = local_session(
        {
            "spark.master": "local[2]",
            "spark.driver.memory": "2g",
            "spark.driver.defaultJavaOptions": "-XX:TieredStopAtLevel=1",
            "spark.sql.shuffle.partitions": "3",
            "spark.sql.codegen.wholeStage": "false",
            "spark.sql.session.timeZone": "America/Los_Angeles",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
            "spark.sql.execution.arrow.pyspark.validateSchema.enabled": "true",
        }
    )
    yield session
    session.stop()


@pytest.fixture(scope="session")
def lake(spark, tmp_path_factory):
    """A small synthetic concerts lake, which tests must not change."""
    folder = tmp_path_factory.mktemp("lake")
    write_lake(spark, str(folder), World(25_000))
    return folder
