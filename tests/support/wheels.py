"""Small Python packages to install, so that nothing is fetched."""

import zipfile


def make_wheel(rig, name):
    (folder := rig.root / "wheels").mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", "ANSWER = 42\n")
        wheel.writestr(f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")
    rig.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}


def write_wheel(folder):
    files = {
        "runner.py": "import os\ndef main():\n    return 0 if os.path.exists('fixed') else 1\n",
        "runner-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: runner\nVersion: 1\n",
        "runner-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "runner-1.dist-info/entry_points.txt": "[console_scripts]\nrunner = runner:main\n",
        "runner-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(folder / "runner-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
