"""The command that a missing extra gives does install it, through the real pip, pipx and uv, with nothing fetched.

What they install is a small stand-in for Stretto, which has its real code for extras and no dependencies.
"""

import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.rig import tool
from support.wheels import make_wheel

import stretto.core

WHEEL = "stretto-1-py3-none-any.whl"
METADATA = """Metadata-Version: 2.1
Name: stretto
Version: 1
Provides-Extra: mail
Requires-Dist: maillib; extra == 'mail'
Provides-Extra: documents
Requires-Dist: readerlib; extra == 'documents'
"""
MAIN = """
from stretto.core.errors import MissingExtra
from stretto.core.extras import add_package_command, is_installed, require_extra

def main():
    import maillib, plugin
    try:
        require_extra("documents", "Reading", "readerlib")
        print("complete" if is_installed("otherlib") else f"`{add_package_command('otherlib')}`")
    except MissingExtra as error:
        print(error)
"""
BACKEND = f"""
import shutil

def build_wheel(folder, config_settings=None, metadata_directory=None):
    shutil.copy("{WHEEL}", folder)
    return "{WHEEL}"

build_editable = build_wheel
"""


@pytest.fixture
def clone(rig):
    for name in ("maillib", "readerlib", "otherlib", "plugin"):
        make_wheel(rig, name)
    folder = rig.root / "my clone"
    folder.mkdir()
    with zipfile.ZipFile(folder / WHEEL, "w") as wheel:
        for name in ("errors.py", "extras.py"):
            wheel.write(Path(stretto.core.__file__).with_name(name), f"stretto/core/{name}")
        wheel.writestr("stretto/main.py", MAIN)
        wheel.writestr("stretto-1.dist-info/METADATA", METADATA)
        wheel.writestr("stretto-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("stretto-1.dist-info/entry_points.txt", "[console_scripts]\nstretto = stretto.main:main\n")
        wheel.writestr("stretto-1.dist-info/RECORD", "".join(f"{name},,\n" for name in wheel.namelist()))
    (folder / "backend.py").write_text(BACKEND)
    (folder / "pyproject.toml").write_text('[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]')
    rig.sh("sh", "-c", "git init -q -b main && git add . && git commit -qm Start", cwd=folder)
    (rig.bin / "uv").symlink_to(tool("uv"))
    (rig.bin / "pipx").symlink_to(Path(sys.executable).with_name("pipx"))
    rig.env |= {"UV_FIND_LINKS": rig.env["PIP_FIND_LINKS"], "UV_PYTHON_DOWNLOADS": "never"}
    rig.env |= {"UV_DEFAULT_INDEX": (rig.root / "notes").as_uri(), "PIPX_DEFAULT_BACKEND": "uv"}
    rig.env |= {"PYTHON": sys.executable, "CLONE": folder.as_uri()}
    rig.env["PATH"] = f"{rig.home}/.local/bin:{rig.env['PATH']}"
    return folder


@pytest.mark.parametrize(
    ("script", "installer"),
    [
        ("$PYTHON -m venv ~/.local && pip install '.[mail]' plugin", "-m pip install"),
        ("uv venv -p $PYTHON --allow-existing ~/.local && uv pip install -p ~/.local '.[mail]' plugin", "uv pip"),
        ("uv tool install -p $PYTHON '.[mail]' --with plugin", "uv tool"),
        ("uv tool install -p $PYTHON --editable '.[mail]' --with plugin==1.0", "uv tool install --editable"),
        ('uv tool install -p $PYTHON "stretto[mail] @ git+$CLONE@main" --with plugin', "uv tool"),
        ("pipx install '.[mail]' && pipx inject stretto plugin", "pipx install"),
    ],
    ids=["pip", "uv-pip", "uv-tool", "uv-tool-editable", "uv-tool-git", "pipx"],
)
def test_the_command_adds_what_is_missing_and_keeps_the_rest(rig, clone, script, installer):
    def follow_advice():
        command = re.findall("`(.+?)`", rig.sh("stretto"))[-1]
        subprocess.run(shlex.split(command), cwd=rig.repo, env=rig.env, check=True)
        return command

    rig.sh("sh", "-c", script, cwd=clone)
    assert installer in follow_advice()
    assert "otherlib" in follow_advice()
    assert rig.sh("stretto") == "complete\n"
