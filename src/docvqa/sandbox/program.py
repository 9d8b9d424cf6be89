"""Running an outside program under bubblewrap, with files, processes and a network of its own."""

import asyncio
import errno
import json
import os
import shutil
import socket
import stat
import sys
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

from docvqa.core.errors import EpisodeError, SetupError, SolverFailure
from docvqa.sandbox.config import MB, SandboxConfig
from docvqa.sandbox.installation import find_program, installation_of, system_paths
from docvqa.util.exhaustion import allow_open_files

# The same in every episode, so that a program's requests are too, and can be cached.
SCRATCH = Path("/scratch")
PORT = 8642

_START = Path(__file__).with_name("program_start.py")
_KEPT_OUTPUT = 64_000
_ISOLATION = """
    --unshare-all --unshare-user --disable-userns --cap-drop ALL --hostname sandbox
    --die-with-parent --new-session --clearenv --proc /proc --dev /dev
"""
_FORBIDDEN_CALLS = ("io_uring_setup", "keyctl", "add_key", "request_key", "ptrace", "process_vm_writev")


@dataclass(frozen=True)
class Program:
    """A command and its variables. It may read `readable` in place, and `files` in its scratch folder."""

    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    readable: Sequence[Path] = ()
    files: Mapping[Path, Path | bytes] = field(default_factory=dict)


@dataclass
class RunningProgram:
    """A confined program. `listener` takes its connections to `PORT`. The end of its output is kept."""

    process: asyncio.subprocess.Process
    listener: socket.socket
    scratch: int
    max_output: int
    stdout: bytes = b""
    output: bytes = b""
    written: int = 0

    async def wait(self) -> int:
        assert self.process.stdout and self.process.stderr
        await asyncio.gather(self._collect(self.process.stdout), self._collect(self.process.stderr))
        if self.written > self.max_output:
            raise SolverFailure("The program wrote more output than sandbox.max_output_mb allows.")
        return await self.process.wait()

    def kill(self) -> None:
        """Ends the program. The kernel then ends every other process of its sandbox."""
        with suppress(ProcessLookupError):
            self.process.kill()

    def read(self, name: str, limit: int) -> bytes | None:
        """Reads the start of a plain file in the scratch folder. A link could lead to the host's files."""
        try:
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self.scratch)
        except OSError:
            return None
        try:
            return os.read(descriptor, limit) if stat.S_ISREG(os.fstat(descriptor).st_mode) else None
        finally:
            os.close(descriptor)

    async def _collect(self, stream: asyncio.StreamReader) -> None:
        while data := await stream.read(_KEPT_OUTPUT):
            self.output = (self.output + data)[-_KEPT_OUTPUT:]
            if stream is self.process.stdout:
                self.stdout = (self.stdout + data)[-_KEPT_OUTPUT:]
            self.written += len(data)
            if self.written > self.max_output:
                self.kill()


class _Descriptors(ExitStack):
    """Nameless files for a child process, which are closed here when the block ends."""

    numbers: tuple[int, ...] = ()

    def holding(self, content: bytes) -> str:
        file = self.enter_context(TemporaryFile())  # noqa: SIM115
        file.write(content)
        file.seek(0)
        self.numbers += (file.fileno(),)
        return str(file.fileno())


@dataclass(frozen=True)
class ProgramSandbox:
    """Starts confined programs. None may be given a folder that holds one of the `private` paths."""

    config: SandboxConfig
    private: Sequence[Path] = ()

    async def check(self, program: Program) -> None:
        """Raises `SetupError` unless the program is there, and this machine can confine it."""
        if missing := [path for path in program.readable if not path.exists()]:
            raise SetupError(f"solver.readable: there is no file or folder {missing[0]}.")
        for path in self._visible(program):
            if held := [one for one in self.private if one.resolve().is_relative_to(path.resolve())]:
                raise SetupError(
                    f"The program could read {path}, and so {held[0]}, which may hold keys, gold answers or "
                    "runs. Keep the program in a folder of its own, and list only that in solver.readable."
                )
        try:
            async with self.start(Program([sys.executable, "-ISc", ""])) as running:
                await running.wait()
        except EpisodeError as error:
            raise SetupError(
                f"This solver runs an outside program, which this machine cannot confine. {error} It takes "
                "Linux with libseccomp, bubblewrap 0.8 or later, and the right to make user namespaces."
            ) from error

    @asynccontextmanager
    async def start(self, program: Program) -> AsyncIterator[RunningProgram]:
        """Runs the program. When the block ends, so have all its processes and its files."""
        if not (bwrap := shutil.which("bwrap")):
            raise EpisodeError("bubblewrap is not installed.")
        allow_open_files()
        async with AsyncExitStack() as stack:
            control, theirs = socket.socketpair()
            stack.enter_context(control).setblocking(False)
            with theirs, _Descriptors() as passed:
                options = [os.fsencode(str(word)) + b"\0" for word in self._options(program, passed)]
                process = await asyncio.create_subprocess_exec(
                    *(bwrap, "--args", passed.holding(b"".join(options))),
                    *(sys.executable, "-ISc", _START.read_text(), str(PORT)),
                    stdin=theirs.fileno(),
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.PIPE,
                    pass_fds=passed.numbers,
                    env={},
                    start_new_session=True,
                )
            stack.push_async_callback(_end, process, control)
            descriptors = await _receive_descriptors(control)
            if not descriptors:
                said = (await process.communicate())[1].decode(errors="replace").strip()
                raise EpisodeError(f"The sandbox did not start: {said[-500:].rstrip('.')}.")
            listener = stack.enter_context(socket.socket(fileno=descriptors[0]))
            stack.callback(os.close, descriptors[1])
            await asyncio.get_running_loop().sock_sendall(control, self._order(program))
            yield RunningProgram(process, listener, descriptors[1], self.config.max_output_mb * MB)

    def _visible(self, program: Program) -> list[Path]:
        installed = [*_installed(program), *system_paths()]
        paths = [path for path in (*installed, *program.readable) if path.exists()]
        return _outermost([*paths, *map(Path.resolve, paths)])

    def _options(self, program: Program, passed: _Descriptors) -> list[object]:
        options: list[object] = [*_ISOLATION.split(), "--seccomp", passed.holding(_syscall_filter())]
        for folder in (SCRATCH, "/tmp", "/dev/shm"):
            options += ["--size", self.config.max_scratch_mb * MB, "--tmpfs", folder]
        for path in self._visible(program):
            if path.is_symlink():
                options += ["--symlink", path.resolve() if path.is_dir() else path.readlink(), path]
            else:
                options += ["--ro-bind", path, path]
        for name, file in program.files.items():
            if isinstance(file, Path):
                options += ["--ro-bind", file, SCRATCH / name]
            else:
                options += ["--file", passed.holding(file), SCRATCH / name]
        options += ["--file", passed.holding(b"127.0.0.1 localhost sandbox\n"), "/etc/hosts"]
        for folder in ("/proc", "/dev", "/"):
            options += ["--remount-ro", folder]
        return [*options, "--chdir", SCRATCH]

    def _order(self, program: Program) -> bytes:
        """Writes what `program_start.py` is to run."""
        executable = find_program(program.command[0])
        folders = [Path(sys.executable).parent, executable.parent, *os.get_exec_path()]
        env = {
            "PATH": os.pathsep.join(dict.fromkeys(map(str, [*folders, "/usr/bin", "/bin"]))),
            "HOME": str(SCRATCH),
            "USER": "sandbox",
            "LANG": "C.UTF-8",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            **program.env,
        }
        limits = {
            "RLIMIT_DATA": self.config.max_memory_mb * MB,
            "RLIMIT_FSIZE": self.config.max_file_mb * MB,
            "RLIMIT_NPROC": self.config.max_threads,
            "RLIMIT_CORE": 0,
        }
        command = [str(executable), *program.command[1:]]
        return json.dumps({"command": command, "env": env, "limits": limits}).encode() + b"\n"


def _installed(program: Program) -> list[Path]:
    return [*installation_of(Path(sys.executable)), *installation_of(find_program(program.command[0]))]


def _outermost(paths: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(set(paths)):
        if not (kept and path.is_relative_to(kept[-1])):
            kept.append(path)
    return kept


def _syscall_filter() -> bytes:
    """Compiles a filter that forbids what namespaces leave open.

    That is sockets which are files or lead to a hypervisor, the user's keyrings, and taking over the
    sandbox's first process, whose end is the end of all.
    """
    try:
        from pyseccomp import ALLOW, EQ, ERRNO, GT, MASKED_EQ, Arg, SyscallFilter
    except (ImportError, RuntimeError) as error:
        raise EpisodeError("libseccomp is not installed.") from error

    rules, refuse = SyscallFilter(ALLOW), ERRNO(errno.EPERM)
    for name in _FORBIDDEN_CALLS:
        rules.add_rule(refuse, name)
    rules.add_rule(refuse, "socket", Arg(0, GT, socket.AF_NETLINK))
    for family in set(range(socket.AF_NETLINK)) - {socket.AF_INET, socket.AF_INET6}:
        rules.add_rule(refuse, "socket", Arg(0, EQ, family))
    # One of such a pair can send to any path.
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
        rules.add_rule(refuse, "socketpair", Arg(1, MASKED_EQ, 0xF, kind))
    with TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()


async def _receive_descriptors(control: socket.socket) -> list[int]:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(control, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(control)
    descriptors = socket.recv_fds(control, 1, 2)[1]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors


async def _end(process: asyncio.subprocess.Process, control: socket.socket) -> None:
    control.close()
    with suppress(ProcessLookupError):
        process.kill()
    # The pipes close when the last process that holds them has gone.
    await process.communicate()
