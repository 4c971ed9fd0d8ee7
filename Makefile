PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: train ui test test-slow test-long test-versions test-windows test-arm test-launchers lint bench results docs clean

train: .venv/.installed  ## the main job; pass more as ARGS="env=snake seed=1"
	$(BIN)/rlrun train agent=dqn env=flappybird $(ARGS)

ui: .venv/.installed
	$(BIN)/rlrun ui $(ARGS)

test: .venv/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

test-slow: .venv/.installed-extras  ## needs Chromium, Xvfb and xdotool
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m 'slow and not long' $(ARGS)

test-long: .venv/.installed-extras
	$(BIN)/pytest -m long --ignore tests/sweeps/test_launchers.py $(ARGS)

test-versions:  ## this script and the next three say what they need
	.ci/versions lowest
	.ci/versions newest

test-windows test-arm test-launchers: test-%: .venv/.installed-extras
	.ci/$* $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

results: .venv/.installed-extras  ## hours for all; one row as ARGS=dqn_snake
	$(BIN)/python -m benchmarks.results $(ARGS)

docs: .venv/.installed
	$(BIN)/python -m docs.reference
	$(BIN)/python -m docs.commands
	$(BIN)/python -m docs.other_tools

clean:
	rm -rf .venv dist

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.installed-dev .venv/.installed-bench: .venv/.installed-%: .venv/.installed
	$(INSTALL) --editable '.[$*]'
	touch $@

.venv/.installed-extras: .venv/.installed-dev
	$(INSTALL) --editable '.[atari,box2d,doom,joblib,minari,minatar,minigrid,mujoco,onnx,retro,slurm]'
	touch $@
