# PyBullet has wheels up to Python 3.11. With a newer one, pip compiles it.
PYTHON ?= $(shell python3.11 -V >/dev/null 2>&1 && echo python3.11 || echo python3)
BIN := .venv/bin
# Python compiles, and keeps, only the modules that are used. That is quicker than pip doing them all.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
DENO := DENO_NO_UPDATE_CHECK=1 $(BIN)/deno
BENCHMARKS := commands released service earthworks_service flock_speed log herding plan view volume learners ppo

.PHONY: demo test lint protos bench check-wheel

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: .venv/installed-dev .venv/protoc/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(DENO) lint
	$(DENO) fmt --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	scripts/check_protos.sh .venv/protoc

protos: .venv/protoc/installed
	scripts/generate_protos.sh .venv/protoc protos

bench: .venv/installed-dev
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || exit; done
	$(BIN)/python benchmarks/real_digs.py import

check-wheel: $(BIN)/python
	scripts/check_install.sh $(BIN)/python

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[site]"
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	touch $@

# An old generator, in a venv of its own, so that users are not forced to the newest protobuf.
.venv/protoc/installed: | $(BIN)/python
	$(BIN)/python -m venv .venv/protoc
	.venv/protoc/bin/python -m pip install --quiet grpcio-tools==1.74.0 mypy-protobuf==3.6.0 protobuf==6.31.1
	touch $@
