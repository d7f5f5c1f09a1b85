#!/usr/bin/env bash
# Installs earthdog with the Python $1 in an empty venv outside the checkout, and uses it there.
# It installs a wheel built here, unless further arguments tell pip what to install.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$1" -m venv "$work/venv"
shift
export PATH="$work/venv/bin:$PATH"
if [ $# -eq 0 ]; then
  pip wheel --quiet --no-deps --wheel-dir "$work" .
  set -- --constraint constraints.txt "$work"/earthdog-*.whl
fi
pip install --quiet --no-compile "$@"

cd "$work"
earthdog train excavation --out run --steps 400
earthdog eval excavation --policy pretrained --episodes 1 --out dug
earthdog eval herding --policy pretrained --episodes 2
earthdog replay dug --verify
earthdog replay dug --video dug.mp4 --steps 2 --frames 2
earthdog report dug
earthdog view dug
