#!/usr/bin/env bash
# Pack dataworth and its libraries for the executors: deploy/pack-environment.sh [ARCHIVE]
# Run it on the nodes' system and CPU family. They need the same Python at the same path.
set -euo pipefail

home=$(cd "$(dirname "$0")/.." && pwd)
archive=${1:-$home/dist/environment.tar.gz}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${PYTHON:-python3}" -m venv --without-pip "$work/environment"
"${PYTHON:-python3}" -m venv "$work/tools"
pip=("$work/tools/bin/pip" --quiet)
"${pip[@]}" install --constraint "$home/constraints.txt" build venv-pack
"$work/tools/bin/python" -m build --outdir "$work" "$home" >"$work/build.log" 2>&1 ||
  { cat "$work/build.log" >&2; exit 1; }

target=("${pip[@]}" --python "$work/environment/bin/python")
"${target[@]}" install --constraint "$home/constraints.txt" "$work"/*.whl
# The cluster supplies Spark, and a second pyspark could differ from its jars.
"${target[@]}" uninstall --yes pyspark py4j delta-spark

mkdir -p "$(dirname "$archive")"
"$work/tools/bin/venv-pack" --quiet --force --compress-level 1 \
  --prefix "$work/environment" --output "$archive"
chmod a+r "$archive"
echo "$archive"
