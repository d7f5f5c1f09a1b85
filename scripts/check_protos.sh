#!/usr/bin/env bash
# Fails unless the committed Python code is what the generators of the venv $1 make of the protos.
set -euo pipefail
fresh=$(mktemp -d)
trap 'rm -r "$fresh"' EXIT
scripts/generate_protos.sh "$1" "$fresh"
diff -r -x '*.proto' -x '__*' "$fresh/earthdog_api/v1" protos/earthdog_api/v1 ||
  { echo 'The generated code is out of date: run `make protos`.' >&2; exit 1; }
