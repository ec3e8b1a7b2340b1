"""Airflow 3: valuation and cold-start training monthly, recommendations nightly.

It imports nothing of dataworth. The worker needs `spark-submit` on its PATH, and these variables:

    dataworth_home         a checkout, for jobs/ and conf/
    dataworth_study        the study file
    dataworth_environment  the archive from deploy/pack-environment.sh
    dataworth_python       the driver's Python, with dataworth installed

The master comes from the connection `spark_default`.
"""

from datetime import UTC, datetime, timedelta

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG

START = datetime(2026, 1, 1, tzinfo=UTC)


def submit(job: str) -> SparkSubmitOperator:
    return SparkSubmitOperator(
        task_id=job,
        name=f"dataworth-{job}",
        conn_id="spark_default",
        application=f"{{{{ var.value.dataworth_home }}}}/jobs/{job}.py",
        # Airflow's run id stays the same across retries, and exists without a logical date.
        application_args=["{{ var.value.dataworth_study }}", "--run-id", job + "-{{ run_id }}"],
        properties_file="{{ var.value.dataworth_home }}/conf/spark-defaults.conf",
        conf={
            "spark.archives": "{{ var.value.dataworth_environment }}#environment",
            "spark.pyspark.python": "./environment/bin/python",
            "spark.pyspark.driver.python": "{{ var.value.dataworth_python }}",
        },
        # A retry of dataworth resumes by itself, and YARN's cluster mode refuses the default.
        durable=False,
        retries=2,
        retry_delay=timedelta(minutes=10),
    )


with DAG("dataworth_train", schedule="0 1 1 * *", start_date=START, max_active_runs=1):
    # One after the other: both write `runs`, and on S3 two drivers must not do that at once.
    submit("coldstart") >> submit("value")

with DAG(
    "dataworth_recommend", schedule="0 22 * * *", start_date=START, max_active_runs=1
) as nightly:
    submit("recommend")
