"""The first process in a program's sandbox, which becomes the program. It needs only the standard library.

It listens on the sandbox's own loopback, and hands that socket and the scratch folder to the host. So the
host can answer there, and nothing in the sandbox has a way out.
"""

import json
import os
import resource
import signal
import socket
import sys


def main(port: int) -> None:
    with socket.socket(fileno=os.dup(0)) as host, socket.create_server(("127.0.0.1", port)) as listener:
        socket.send_fds(host, [b"."], [listener.fileno(), os.open(".", os.O_RDONLY)])
        # This fails if the host died before the sandbox was tied to its life.
        order = json.loads(host.makefile("rb").readline())
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for name, wanted in order["limits"].items():
        hard = resource.getrlimit(getattr(resource, name))[1]
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(getattr(resource, name), (limit, limit))
    # Python ignores it, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(order["command"][0], order["command"], order["env"])


if __name__ == "__main__":
    main(int(sys.argv[1]))
