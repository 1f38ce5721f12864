"""Choosing a runtime, and adding one."""

from support.rig import PASS


def test_groks_own_cli_is_used_once_it_is_logged_in(rig):
    for name in ("grok", "claude"):
        (rig.bin / name).symlink_to("/bin/true")
    rig.sandbox_config = {}
    rig.env["XAI_API_KEY"] = "the-presets-key"
    rig.configure(reviewer=PASS)
    assert rig.run("--developer", "grok", "--dry-run").json["agents"]["developer"]["runtime"] == "grok"
    (rig.home / ".grok").mkdir()
    (rig.home / ".grok/auth.json").write_text("{}")
    chosen = rig.run("--developer", "grok", "--dry-run").json["agents"]["developer"]
    assert (chosen["runtime"], "subscription" in chosen["billing"]) == ("grok-cli", True)


def test_another_package_can_add_a_runtime(rig):
    (rig.root / "mine-1.dist-info").mkdir()
    (rig.root / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (rig.root / "mine-1.dist-info/entry_points.txt").write_text("[stretto.runtimes]\nshout = mine:Shout\n")
    source = "import stretto\nclass Shout(stretto.CommandRuntime):\n    program, arguments = 'tr', ('a-z', 'A-Z')\n"
    (rig.root / "mine.py").write_text(source)
    rig.env["PYTHONPATH"] = str(rig.root)
    assert rig.cli("call", "shout", "hello").out.startswith("HELLO\n")
