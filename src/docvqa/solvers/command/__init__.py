"""Any program as the solver. It runs confined, and each of its model calls is made by the episode."""

import os
import re
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path

from pydantic import Field, PositiveFloat, PositiveInt, PrivateAttr, computed_field

from docvqa.core.episode import Episode
from docvqa.core.errors import SolverFailure, require_extra
from docvqa.core.models import Choice, Role
from docvqa.core.settings import Resources
from docvqa.core.solver import Answer, Solver, Use
from docvqa.pages.files import file_digest
from docvqa.sandbox import SandboxConfig
from docvqa.sandbox.program import PORT, Program, ProgramSandbox, RunningProgram
from docvqa.solvers.command.bridge import Bridge
from docvqa.solvers.command.document import given_files
from docvqa.solvers.command.messages import Pictures
from docvqa.solvers.replies import bare_answer
from docvqa.tools import served
from docvqa.util.strings import well_formed

_ANSWER_FILE = "answer.txt"
_MOST_ANSWER_BYTES = 64_000
_QUOTED_OUTPUT = 2000
_BASE_URL, _TOOLS_URL = f"http://127.0.0.1:{PORT}/v1", f"http://127.0.0.1:{PORT}/mcp"


class Command(Solver):
    """A solver that runs a program on the question's files. Its YAML file explains each setting."""

    model_config = Solver.model_config | {"coerce_numbers_to_str": True}
    operational = frozenset({"readable"})

    command: tuple[str, ...] = Field(min_length=1)
    readable: tuple[Path, ...] = ()
    env: dict[str, str] = {}
    task: str = "command/question"
    roles: tuple[Role, ...] = ("lm", "vlm")
    named_roles: tuple[Role, ...] = ()
    mcp: bool = True
    needs_answer_file: bool = False
    max_iterations: PositiveInt = 100
    timeout: PositiveFloat = 600

    _sandbox: ProgramSandbox = PrivateAttr(ProgramSandbox(SandboxConfig()))

    @property
    def uses(self) -> frozenset[Use]:
        return frozenset({"lm", *self.roles, *self.named_roles, *(served.USES if self.mcp else ())})

    @cached_property
    def script(self) -> Path | None:
        """The file that the first argument names, as in `python agent.py`."""
        named = [Path(word) for word in self.command[1:2] if os.path.isfile(word)]  # noqa: PTH113
        return named[0].resolve() if named else None

    @computed_field  # type: ignore[prop-decorator]
    @cached_property
    def script_digest(self) -> str | None:
        """A field, so that a run notices when the script changes."""
        return file_digest(self.script)[:16] if self.script else None

    async def open_resources(self, resources: Resources) -> None:
        require_extra("An outside program", "mcp", "mcp")
        self._sandbox = await resources.shared(ProgramSandbox, lambda: nullcontext(self._sandbox))
        await self._sandbox.check(self._program("", {}))

    async def solve(self, episode: Episode) -> Answer:
        from docvqa.solvers.command.endpoint import application
        from docvqa.util.http import serving

        task = episode.render(
            self.task, question=episode.question, page_count=len(episode.views), mcp=self.mcp
        )
        given = await given_files(episode)
        async with self._sandbox.start(self._program(task, given.files)) as running:
            bridge = Bridge(episode, Pictures(episode, given.pages), self.max_iterations, self.timeout)
            try:
                async with serving(await application(bridge, self.mcp), running.listener):
                    status = await _until_it_ends(running, bridge)
            finally:
                await bridge.close(wait=False)
            try:
                return self._answer(running, bridge, status)
            except SolverFailure as failure:
                if output := running.output.decode(errors="replace").strip():
                    failure.args = (f"{failure} The end of its output:\n{output[-_QUOTED_OUTPUT:]}",)
                raise

    def _program(self, task: str, files: dict[Path, Path | bytes]) -> Program:
        task = well_formed(task).replace("\0", "")
        values = {"question": task, "base_url": _BASE_URL, "tools_url": _TOOLS_URL}
        command = [
            re.sub(r"\{(question|base_url|tools_url)\}", lambda found: values[found[1]], word)
            for word in self.command
            if self.mcp or "{tools_url}" not in word
        ]
        readable = [Path(os.path.abspath(path.expanduser())) for path in self.readable]  # noqa: PTH100
        if self.script:
            command[1] = str(self.script)
            readable.append(self.script)
        env = {"DOCVQA_QUESTION": task, "OPENAI_BASE_URL": _BASE_URL, "OPENAI_API_KEY": "unused"}
        if self.mcp:
            env["DOCVQA_TOOLS_URL"] = _TOOLS_URL
        return Program(command, self.env | env, readable, files)

    def _answer(self, running: RunningProgram, bridge: Bridge, status: int) -> Answer:
        if bridge.ending.done():
            if isinstance(ending := bridge.ending.result(), Exception):
                raise ending
            return ending
        if status:
            raise bridge.refusal or SolverFailure(f"The program exited with status {status}.")
        written = running.read(_ANSWER_FILE, _MOST_ANSWER_BYTES + 1)
        if written is None and not self.needs_answer_file:
            written = running.stdout.strip().rpartition(b"\n")[2]
        if written and len(written) > _MOST_ANSWER_BYTES:
            raise SolverFailure(f"The program's answer is longer than {_MOST_ANSWER_BYTES:,} bytes.")
        if not (text := (written or b"").decode("utf-8-sig", errors="replace").strip()):
            raise bridge.refusal or SolverFailure(f"The program ended with no answer in {_ANSWER_FILE}.")
        return Answer(bare_answer(Choice(text)), full=text)


async def _until_it_ends(running: RunningProgram, bridge: Bridge) -> int:
    """Waits for the program, or stops it when the bridge says so, and returns its exit status."""
    bridge.ending.add_done_callback(lambda _: running.kill())
    try:
        status = await running.wait()
        await bridge.close(wait=True)
        return status
    finally:
        running.kill()
        await bridge.close(wait=False)
