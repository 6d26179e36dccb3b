PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run test lint publish box2d zoo

# make run ARGS="env=CartPole-v1 seeds=10"
run: .venv/installed
	$(BIN)/gaesweep run $(ARGS)

test: .venv/installed-dev
	$(BIN)/python -m pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

publish: .venv/installed
	$(BIN)/python -m gaesweep.study.publish $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev,mujoco,cluster,tensorboard,video]'
	touch $@ .venv/installed

# Box2D has no wheel: its build needs a C++ compiler, and runs SWIG without asking pip for it.
box2d: .venv/installed-dev
	$(INSTALL) setuptools swig
	PATH="$(CURDIR)/$(BIN):$$PATH" $(INSTALL) --no-build-isolation box2d-py
	$(BIN)/python -c "import Box2D"

# RL Zoo needs moviepy, whose bound on Pillow conflicts with constraints.txt. Training does not
# import moviepy, so this installs only the dependencies that it does import.
zoo: .venv/installed-dev
	$(INSTALL) huggingface_hub optuna sb3_contrib wasabi
	$(INSTALL) --no-deps rl_zoo3 sb3-team-hf-integration
	$(BIN)/python -c "import rl_zoo3.train"
