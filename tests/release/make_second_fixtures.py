"""Made `fixtures/e72d95a` at that commit. It stands for users' old runs, and so must never be made again.

python -m tests.release.make_second_fixtures
"""

import shutil
import tempfile
from pathlib import Path

from tests.release.second_scenario import CORRECTED_PAGE, RUNS, TEXT, key_of, overrides, prepare, respond
from tests.support.lab import Lab, answer_at_once
from tests.support.server import Fail, ScriptedServer

FIXTURES = Path(__file__).parent / "fixtures" / "e72d95a"


def refusing_one(request):
    return Fail(400) if key_of(request) == "year" else respond(request)


def main():
    with tempfile.TemporaryDirectory() as name, ScriptedServer(respond) as server:
        lab = Lab(folder := Path(name), server)
        prepare(lab)
        for run in RUNS:
            server.respond = refusing_one if run == "unfinished" else respond
            done = lab.eval(*overrides(lab, run), *["shard=1/2"] * (run == "sharded"))
            assert done.returncode == (run == "unfinished"), done.stderr
        server.respond = answer_at_once("900")
        assert lab.command("ocr", *TEXT[1:], "cache_dir=cache").returncode == 0
        [text] = (folder / "cache/local").glob("folder-*")
        [page] = text.rglob("page_0.md")
        page.write_text(CORRECTED_PAGE)
        text.rename(folder / "text")
        for path in [*(folder / "runs").rglob("*.json*"), *(folder / "runs").rglob("config.yaml")]:
            path.write_text(path.read_text().replace(f"{folder}/", ""))
        left_out = "tmp local page.png locks .lock index.json report.html *.log __pycache__"
        shutil.copytree(folder, FIXTURES, ignore=shutil.ignore_patterns(*left_out.split()))


if __name__ == "__main__":
    main()
