"""The package as users get it: from plain pip, in a clean environment, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import urllib.request

import pytest

from tests.support.lab import ROOT, agent, code, submit_output

pytestmark = pytest.mark.real
UV = os.environ.get("UV") or shutil.which("uv")
NEWEST = os.environ.get("NEWEST_PYTHON")


def run(*command, cwd=None):
    done = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(UV, "build", "--quiet", "--out-dir", folder / "dist", ROOT)
    return next((folder / "dist").glob("*.whl"))


def git(folder):
    return f"git+file://{ROOT}"


def shipped(home, package):
    """The names of every file that is not Python."""
    folders = {"configs": home / "configs", "archive": home / "archive", "package": package}
    names = {
        (kind, str(path.relative_to(top)))
        for kind, top in folders.items()
        for path in top.rglob("*")
        if path.is_file()
    }
    return {
        (kind, name)
        for kind, name in names
        if not name.endswith((".py", ".pyc")) and not name.startswith(("configs/", "archive/"))
    }


@pytest.mark.parametrize(
    ("source", "python"), [(wheel, sys.executable), (git, NEWEST or sys.executable)], ids=["wheel", "git"]
)
def test_the_commands_work_from_an_installation(lab, source, python):
    env = lab.folder / "env"
    run(python, "-m", "venv", env)
    run(env / "bin/pip", "install", "--quiet", "--no-compile", source(lab.folder), cwd=lab.folder)
    assert "No broken requirements" in run(env / "bin/pip", "check")
    [package] = env.glob("lib/python*/site-packages/docvqa")
    assert not (package.parent / "torch").exists()
    assert shipped(package, package) == shipped(ROOT, ROOT / "src/docvqa")

    def docvqa(*arguments):
        return run(env / "bin/docvqa", *arguments, cwd=lab.folder)

    (lab.folder / "mine/solver").mkdir(parents=True)
    (lab.folder / "mine/solver/brief.yaml").write_text("defaults: [flat_solo, _self_]\nmax_iterations: 3\n")
    lab.server.respond = agent(
        code("print(batch_look(pages[0].crop((0, 0, 99, 99)), 'Colour?'))"), submit_output
    )
    assert "100.0%" in docvqa("eval", *lab.overrides("solver=brief"), "--config-dir", "mine")
    assert "Turn 1 of 3" in lab.server.requests[0].text
    assert "100.0" in docvqa("report", "runs/run")
    models = [override for override in lab.overrides() if override.startswith(("lm.", "vlm."))]
    asked = json.loads(docvqa("ask", "page.png", "Which colour is top left?", "--json", *models))
    assert asked["answer"] == "red"

    command = [env / "bin/docvqa", "view", asked["run"]]
    with subprocess.Popen(command, cwd=lab.folder, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            address = next(
                word for line in viewer.stdout for word in line.split() if word.startswith("http://127.")
            )
            with urllib.request.urlopen(address) as page:
                assert b"<html" in page.read()
        finally:
            viewer.terminate()
