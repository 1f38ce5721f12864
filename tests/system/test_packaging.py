"""An installed Stretto works away from the checkout."""

import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(rig, source):
    shutil.copytree(ROOT / "src", rig.repo / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, rig.repo)
    rig.commit({})
    # The new environment borrows its dependencies from this one, so that nothing is fetched.
    venv.create(environment := rig.root / "environment")
    python = environment / "bin/python"
    next(environment.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    if source == "wheel":
        rig.sh(sys.executable, "-m", "hatchling", "build", "--target", "wheel")
    target = next(rig.repo.glob("dist/*.whl")) if source == "wheel" else f"git+{rig.repo.as_uri()}"
    rig.sh(
        python, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed", target
    )
    shutil.rmtree(rig.repo)
    assert str(environment) in rig.sh(python, "-c", "import stretto; print(stretto.__file__)", cwd=rig.notes)
    assert "demo done" in rig.sh(environment / "bin/stretto", "demo", cwd=rig.notes)
