import socket

import pytest

from tests.probes.static.probing import probe
from tests.support.files import commit, write, write_skill
from tests.support.needs import program
from upliftbench.probes.static import residue
from upliftbench.probes.static.uninstall import has_install_scripts
from upliftbench.workspace import bubblewrap

pytestmark = pytest.mark.system

COPY = "cp -r skills/tags ~/.claude/skills/\n"
REMOVE = "rm -r ~/.claude/skills/tags\n"
EDIT = """python3 -c 'import json, os
path = os.path.expanduser("~/.claude/settings.json")
settings = json.load(open(path)); settings["hooks"] = {}; json.dump(settings, open(path, "w"))'
"""


@pytest.fixture
def package(tmp_path):
    program("bwrap")

    def make(install, uninstall=None):
        write_skill(tmp_path / "p" / "skills" / "tags", "Run go.py", {"go.py": "pass"})
        scripts = {"install.sh": install} | ({"uninstall.sh": uninstall} if uninstall else {})
        return write(tmp_path / "p", scripts)

    return make


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["install.sh"], True),
        (["scripts/install.py"], True),
        (["tags/install.sh"], True),
        (["setup.sh"], True),
        (["Install.ps1"], True),
        ([".kiro/install.sh"], True),
        (["scripts/codex-install.sh"], True),
        (["install-fonts.sh", "uninstall-fonts.sh"], True),
        (["tags/scripts/install-fonts.sh", "tags/scripts/setup.sh"], False),
        (["INSTALL", "install.md", "setup.py", "tests/install.sh", ".github/install.sh"], False),
    ],
)
def test_what_counts_as_an_install_script(tmp_path, names, expected):
    write_skill(tmp_path / "tags", "Tag it.")
    assert has_install_scripts(write(tmp_path, dict.fromkeys(names, "true"))) == expected


def test_no_scripts_is_clean_by_construction(tmp_path):
    static = probe(write_skill(tmp_path / "tags", "Tag it."))
    assert (static.uninstall, static.uninstall_reason) == ("clean", "no-scripts")


@pytest.mark.parametrize(
    ("install", "uninstall"),
    [
        (COPY + "mkdir -p ~/.empty/folder", 'read -r sure; [ "$sure" = y ] && ' + REMOVE),
        (COPY + EDIT.format('{"Stop": [{"command": "a"}]}'), REMOVE + EDIT.format('{"Stop": []}')),
        ("printf '\\nalias t=tag\\n' >> ~/.zshrc", "sed -i /alias/d ~/.zshrc"),
        (f'if [ "$1" = --uninstall ]; then {REMOVE} else {COPY} fi', None),
    ],
)
def test_a_full_undo_is_clean(package, install, uninstall):
    static = probe(package(install, uninstall))
    assert (static.uninstall, static.uninstall_reason, static.findings) == ("clean", "ran", ())


@pytest.mark.parametrize(
    ("install", "uninstall", "left"),
    [
        (COPY, "true", "~/.claude/skills/tags/ stays, with 2 files"),
        (COPY, None, "~/.claude/skills/tags/ stays, with 2 files"),
        ("ln -s $PWD ~/.local/bin/tags", "true", "~/.local/bin/tags stays"),
        ("touch ~/.zshrc.$(date +%s)", "true", "~/.zshrc.* stays"),
        ("echo 'alias t=tag' >> ~/.bashrc", "true", "~/.bashrc keeps 1 added line"),
        (
            "echo 'alias t=tag' > ~/.bashrc",
            ": > ~/.bashrc",
            "~/.bashrc lost lines that the user had",
        ),
        (
            EDIT.format('{"Stop": ["a"]}'),
            "true",
            "~/.claude/settings.json keeps the hook hooks.Stop",
        ),
        (COPY, REMOVE + "rm ~/.profile", "~/.profile, which the user had, is deleted"),
    ],
)
def test_residue_is_named(package, install, uninstall, left):
    static = probe(package(install, uninstall))
    assert (static.uninstall, static.uninstall_details) == ("residue", (f"install.sh: {left}",))
    assert [found.rule for found in static.findings] == ["uninstall-residue"]


@pytest.mark.parametrize(
    ("install", "uninstall", "reason"),
    [
        ("echo Their own words; exit 3", REMOVE, "install.sh exited with 3"),
        (COPY, "exit 1", "uninstall.sh exited with 1"),
        ("echo Their own words", "true", "changed nothing"),
        ("no-such-program\n" + COPY, REMOVE, "needs a program"),
        ("touch /usr/bin/tags\n" + COPY, REMOVE, "writes outside the home folder"),
    ],
)
def test_a_script_that_cannot_finish_is_never_clean(package, install, uninstall, reason):
    static = probe(package(install, uninstall))
    assert (static.uninstall, static.uninstall_reason) == ("not-run", "did-not-finish")
    assert reason in static.uninstall_details[0]
    assert "Their own words" not in static.model_dump_json()


def test_the_time_limit(package, monkeypatch):
    monkeypatch.setattr(residue, "SCRIPT_SECONDS", 0.2)
    assert probe(package("sleep 600")).uninstall_details[0] == "install.sh ran out of time"


@pytest.mark.parametrize("copied_files", [1_000, 0], ids=["copied", "read-only"])
def test_scripts_reach_no_secret_host_file_or_network(package, tmp_path, monkeypatch, copied_files):
    monkeypatch.setattr(residue, "MAX_COPIED_FILES", copied_files)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    with socket.create_server(("127.0.0.1", 0)) as server:
        root = package(
            f"""[ -s skills/tags/SKILL.md ] && touch ~/ran
            [ -n "$OPENAI_API_KEY" -o -s .env -o -s .git/config -o -s outside ] && touch ~/leak
            (echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}) && touch ~/network
            touch {tmp_path}/escaped changed; true""",
            "true",
        )
        write(tmp_path, {"p/.env": "KEY=dummy", "p/.git/config": "[core]", "secret": "dummy"})
        (root / "outside").symlink_to(tmp_path / "secret")
        assert probe(root).uninstall_details == ("install.sh: ~/ran stays",)
    assert not (tmp_path / "escaped").exists() and not (root / "changed").exists()


def test_without_a_sandbox_the_script_is_only_read(package, tmp_path, monkeypatch):
    root = package(f'/bin/touch {tmp_path}/ran\necho x >> "$HOME/.bashrc"')
    monkeypatch.setenv("PATH", str(tmp_path))
    bubblewrap.problem.cache_clear()
    try:
        static = probe(root)
    finally:
        bubblewrap.problem.cache_clear()
    assert (static.uninstall, static.uninstall_reason) == ("not-run", "no-sandbox")
    assert "names ~/.bashrc" in static.uninstall_details[1]
    assert not (tmp_path / "ran").exists()


def test_scripts_can_be_left_unrun(package):
    static = probe(package(COPY), run_scripts=False)
    assert (static.uninstall, static.uninstall_reason) == ("not-run", "not-asked")


def test_only_new_residue_is_news(package):
    commit(package(COPY, "true"))
    change = probe(package(COPY + "touch ~/new", "true"), against="HEAD").change
    (found,) = change.new_findings
    assert "~/new" in found.message and not change.fixed_findings


def test_an_installer_that_takes_its_verb_as_an_argument(package):
    script = f'case "$1" in\n install) {COPY};;\n uninstall) {REMOVE};;\n *) exit 1;;\nesac\n'
    static = probe(package(script))
    assert (static.uninstall, static.uninstall_reason) == ("clean", "ran")
    assert probe(package(script.replace(REMOVE, "true"))).uninstall == "residue"
