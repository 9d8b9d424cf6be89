"""Kernel confinement. Landlock decides which files a worker opens; seccomp, which calls it makes.

Both are lists of what is allowed. The fork server prepares them once, and each worker applies them to
itself, for good, while it still has one thread.
"""

import errno
import os
import socket
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy
import PIL

SYSTEM_FOLDERS = "/lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /usr/share/fonts /usr/share/zoneinfo"
SYSTEM_FILES = "/etc/ld.so.cache /etc/localtime /dev/urandom /dev/zero"

SYSCALLS = """
    read readv pread64 write writev pwrite64 lseek close dup dup2 dup3 pipe pipe2 sendfile
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2
    ftruncate fsync fdatasync umask
    brk mmap munmap mremap mprotect madvise msync mbind membarrier
    futex futex_waitv set_robust_list set_tid_address rseq sched_yield sched_getaffinity getcpu
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack
    restart_syscall pause alarm setitimer getitimer nanosleep clock_nanosleep
    clock_gettime clock_getres gettimeofday time times getrusage getrlimit getrandom uname sysinfo
    getpid getppid gettid getuid geteuid getgid getegid getgroups
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd2
    recvfrom sendto getsockname exit exit_group
"""
CLONE_THREAD = 0x10000
# F_DUPFD, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD_CLOEXEC. F_SETOWN would signal other processes.
FCNTLS = (0, 1, 2, 3, 4, 1030)
# TCGETS, TIOCGWINSZ, FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
IOCTLS = (0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)


class Confinement:
    """The layers of confinement that a child process was able to apply. `landlock` is its version, or 0."""

    def __init__(self, wanted: bool, scratch: Path) -> None:
        self.landlock = 0
        self.seccomp = False
        if not wanted or sys.platform != "linux":
            return
        self._folders = _readable_folders()
        with suppress(ImportError):
            import py_landlock

            if _works(lambda: self._restrict_files(scratch)):
                self.landlock = int(py_landlock.Landlock().abi_version)
        # pyseccomp raises RuntimeError when the system has no libseccomp.
        with suppress(ImportError, RuntimeError, OSError):
            self._filter = _syscall_filter()
            self.seccomp = _works(self._restrict_calls)

    def apply(self, scratch: Path) -> None:
        if self.landlock:
            self._restrict_files(scratch)
        if self.seccomp:
            self._restrict_calls()

    def _restrict_files(self, scratch: Path) -> None:
        from py_landlock import AccessFs, Landlock

        rules = Landlock(strict=False).allow_read(*self._folders).allow_read_write(scratch)
        rules.add_path_rule(scratch, access=AccessFs.REFER)
        rules.add_path_rule(*filter(os.path.exists, SYSTEM_FILES.split()), access=AccessFs.READ_FILE)
        rules.add_path_rule(os.devnull, access=AccessFs.READ_FILE | AccessFs.WRITE_FILE)
        rules.apply()

    def _restrict_calls(self) -> None:
        import pyseccomp

        for name in ("kill", "tgkill"):
            self._filter.add_rule(pyseccomp.ALLOW, name, pyseccomp.Arg(0, pyseccomp.EQ, os.getpid()))
        self._filter.load()


def _readable_folders() -> list[Path]:
    """Lists library folders, and never a whole prefix: a project may live under /usr, or be its own venv."""
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [f"{sys.base_prefix}/lib", *SYSTEM_FOLDERS.split()]
    for package in (numpy, PIL):
        home = Path(package.__path__[0])
        folders += [str(home), *map(str, home.parent.glob("*.libs"))]
    return sorted({Path(folder).resolve() for folder in folders if Path(folder).is_dir()})


def _syscall_filter() -> Any:
    import pyseccomp
    from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, Arg

    rules = pyseccomp.SyscallFilter(ERRNO(errno.EPERM))

    def add(name: str, *conditions: Any, action: int = ALLOW) -> None:
        # An old libseccomp does not know the newest calls.
        if pyseccomp.resolve_syscall(pyseccomp.system_arch(), name) != -1:
            rules.add_rule(action, name, *conditions)

    for name in SYSCALLS.split():
        add(name)
    # Before its third version, Landlock lets a read-only open truncate a file.
    for name, flags in (("open", 1), ("openat", 2)):
        add(name, Arg(flags, MASKED_EQ, os.O_TRUNC, 0))
        for access in (os.O_WRONLY, os.O_RDWR):
            add(name, Arg(flags, MASKED_EQ, os.O_TRUNC | os.O_ACCMODE, os.O_TRUNC | access))
    for command in FCNTLS:
        add("fcntl", Arg(1, EQ, command))
    for command in IOCTLS:
        add("ioctl", Arg(1, EQ, command))
    add("clone", Arg(0, MASKED_EQ, CLONE_THREAD, CLONE_THREAD))
    # A filter cannot read clone3's flags. ENOSYS makes the C library fall back on clone.
    add("clone3", action=ERRNO(errno.ENOSYS))
    add("prlimit64", Arg(0, EQ, 0), Arg(2, EQ, 0))
    # asyncio needs a connected pair, which leads nowhere else.
    add("socketpair", Arg(0, EQ, socket.AF_UNIX), Arg(1, MASKED_EQ, 0xF, socket.SOCK_STREAM))
    return rules


def _works(restrict: Callable[[], None]) -> bool:
    if (pid := os.fork()) == 0:
        try:
            restrict()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0
