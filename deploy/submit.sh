#!/usr/bin/env bash
# Run a job on a cluster, in client mode: deploy/submit.sh JOB STUDY [--run-id ID] [--set KEY=VALUE]
#
#   SPARK_MASTER           such as spark://host:7077 or yarn
#   DATAWORTH_ENVIRONMENT  the archive from pack-environment.sh (default: dist/environment.tar.gz)
#   DATAWORTH_PYTHON       the driver's Python, with dataworth installed (default: .venv)
#   SPARK_OPTIONS          more flags for spark-submit, separated by spaces
set -euo pipefail

home=$(cd "$(dirname "$0")/.." && pwd)
job=${1:-}
if [[ ! -f $home/jobs/$job.py ]]; then
  echo "usage: submit.sh JOB STUDY [OPTION...], where JOB is one of the scripts in $home/jobs" >&2
  exit 2
fi
read -ra options <<<"${SPARK_OPTIONS:-}"

exec "${SPARK_HOME:+$SPARK_HOME/bin/}spark-submit" \
  --master "${SPARK_MASTER:?set it to the cluster, such as spark://host:7077 or yarn}" \
  --properties-file "$home/conf/spark-defaults.conf" \
  --archives "${DATAWORTH_ENVIRONMENT:-$home/dist/environment.tar.gz}#environment" \
  --conf spark.pyspark.python=./environment/bin/python \
  --conf "spark.pyspark.driver.python=${DATAWORTH_PYTHON:-$home/.venv/bin/python}" \
  ${options[@]+"${options[@]}"} "$home/jobs/$job.py" "${@:2}"
