"""Runs `vlad` in a process of its own, under a cap on memory and on time.

Starting Python and loading LLVM would be nearly all the cost of a short run. So this file, as a script, does that once,
and then forks for each run. The child has its own streams, folder, environment, limits and exit status, and has none of
root's privileges.
"""

import ctypes
import gc
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

# The address space that a run may map, beyond what Python and its libraries have.
SPARE_BYTES = 4 << 30
# These end a hang, and are no measure of speed.
CPU_SECONDS = 60
WALL_OVER_CPU = 8

_LONGEST_MESSAGE = 1 << 17
_WARM_UP = '((gradient (lambda (x) (sum (map sqr (list x (array-sum (* x (read-csv "t.csv")))))))) (real 1))'


class WarmProcess:
    def __init__(self, root):
        self._line, other_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with other_end:
            environment = os.environ | {"PYTHONPATH": str(root), "PYTHONUNBUFFERED": ""}
            command = [sys.executable, __file__, str(other_end.fileno())]
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
            self._process = subprocess.Popen(command, pass_fds=[other_end.fileno()], env=environment, **streams)

    def ask(self, request, files=()):
        socket.send_fds(self._line, [json.dumps(request).encode()], [file.fileno() for file in files])
        return int(self._line.recv(_LONGEST_MESSAGE))

    def close(self):
        self._line.close()
        self._process.wait()


class Child:
    """`stdin` is all of its input, or None for a pipe. `first` is Python that it runs before the command."""

    def __init__(self, warm, folder, words, stdin=None, first="", spare_bytes=SPARE_BYTES, cpu_seconds=CPU_SECONDS):
        self._warm, self._words, self._status = warm, [str(word) for word in words], None
        self._errors = _file_of(b"")
        given, self.stdin = _pipe() if stdin is None else (_file_of(stdin), None)
        self.stdout, written = _pipe()
        request = {"words": self._words, "folder": str(folder), "environment": dict(os.environ), "first": first}
        with given, written:
            self.pid = warm.ask(
                request | {"spare": spare_bytes, "seconds": cpu_seconds}, [given, written, self._errors]
            )
        self._deadline = threading.Timer(WALL_OVER_CPU * cpu_seconds, os.kill, [self.pid, signal.SIGKILL])
        self._deadline.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._status is None:
            os.kill(self.pid, signal.SIGKILL)
            self._wait()
        for file in filter(None, [self.stdin, self.stdout, self._errors]):
            file.close()

    def _wait(self):
        self._status = self._warm.ask({"wait": self.pid})
        self._deadline.cancel()

    def _state(self):
        return Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()

    def cpu_seconds(self):
        state, *numbers = self._state()
        assert state != "Z", f"it has ended: {self.errors()}"
        return (int(numbers[10]) + int(numbers[11])) / os.sysconf("SC_CLK_TCK")

    def errors(self):
        return os.pread(self._errors.fileno(), 1 << 24, 0).decode()

    def finish(self):
        """Ends its input, and waits. No run may end in a traceback."""
        if self.stdin:
            self.stdin.close()
        output = b"" if self.stdout.closed else self.stdout.read()
        self._wait()
        assert "Traceback" not in self.errors(), self.errors()
        return subprocess.CompletedProcess(self._words, self._status, output.decode(), self.errors())


def _pipe():
    reader, writer = os.pipe()
    return open(reader, "rb"), open(writer, "wb", buffering=0)


def _file_of(content):
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(content.encode() if isinstance(content, str) else content)
    file.seek(0)
    return file


# The warm process


def _warm_up(main):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["VLAD_CACHE_DIR"] = folder
        Path("t.csv").write_text("a,b\n1,2\n")
        for engine in "eval", "native":
            sys.argv[1:] = ["--engine", engine, "-e", _WARM_UP]
            assert main() == 0
        os.chdir("/")
    import vlad.driver.advice  # noqa: F401

    gc.collect()
    gc.freeze()


def _serve(line):
    """Returns in each child, with its request and streams."""
    while True:
        message, files, _, _ = socket.recv_fds(line, _LONGEST_MESSAGE, 3)
        if not message:
            sys.exit()
        request = json.loads(message)
        if "wait" in request:
            answer = os.waitstatus_to_exitcode(os.waitpid(request["wait"], 0)[1])
        elif not (answer := os.fork()):
            line.close()
            return request, files
        for file in files:
            os.close(file)
        line.send(b"%d" % answer)


def _become(request, files):
    for number, (name, file) in enumerate(zip(["stdin", "stdout", "stderr"], files, strict=True)):
        os.dup2(file, number)
        os.close(file)
        setattr(sys, name, open(number, "w" if number else "r", 1 if name == "stderr" else -1, closefd=False))  # noqa: SIM115
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.argv[1:] = request["words"]
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    caps = {
        resource.RLIMIT_AS: mapped + request["spare"],
        resource.RLIMIT_CPU: request["seconds"],
        resource.RLIMIT_CORE: 0,
    }
    for kind, cap in caps.items():
        resource.setrlimit(kind, (cap, cap))
    # With no capabilities, root too is bound by the mode of a file.
    version_3_of_this_process, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(version_3_of_this_process, none) == 0
    exec(request["first"], {"os": os, "resource": resource, "signal": signal, "sys": sys})


if __name__ == "__main__":
    from vlad.__main__ import main

    connection = socket.socket(fileno=int(sys.argv[1]))
    _warm_up(main)
    _become(*_serve(connection))
    status = main()
    if status in (0, 1, 2) and threading.active_count() == 1:
        # Taking the interpreter apart would copy most of its pages. Only a run that was cut short must survive it.
        sys.stdout.flush()
        os._exit(status)
    sys.exit(status)
