#!/usr/bin/env bash
# Writes the protos' Python code under the folder $2, with the generators of the venv $1.
set -euo pipefail
export PATH="$1/bin:$PATH"
python -m grpc_tools.protoc -I protos --python_out="$2" --mypy_out=quiet:"$2" protos/earthdog_api/v1/*.proto
python -m grpc_tools.protoc -I protos --grpc_python_out="$2" --mypy_grpc_out=quiet:"$2" protos/earthdog_api/v1/{simulator,machine}.proto
