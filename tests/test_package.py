import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_help_shows_examples_and_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "gaesweep", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "gaesweep run env=" in result.stdout
    assert "typer" in imported and not imported & {"numpy", "hydra", "yaml"}


def test_wheel_is_complete_and_runs_a_sweep(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("gaesweep", "conf"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    shipped = {path.relative_to(source).as_posix() for path in source.rglob("*.*")}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert shipped <= {name.replace("gaesweep/conf/", "conf/") for name in wheel.namelist()}
        wheel.extractall(site)

    script = (
        "import gaesweep, gaesweep.conf\n"
        "overrides = ['env=CartPole-v1', 'gamma=0.9', 'seeds=1', 'engine=sb3', 'ppo.n_steps=64']\n"
        "results = gaesweep.run([*overrides, 'steps=128'], report=False)\n"
        "print(gaesweep.conf.__file__, *results.runs['status'])"
    )
    environment = {**os.environ, "PYTHONPATH": str(site)}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert printed.decode().split() == [str(site / "gaesweep/conf/__init__.py"), "done"]
