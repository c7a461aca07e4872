"""Starts the real programs that the end-to-end tests drive, on free loopback ports."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import redis

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build"))
PROGRAM = BUILD / "ratewell"
REDIS_SERVER = os.environ.get("REDIS_SERVER", "redis-server")
ALGORITHMS = re.findall(r"\{Algorithm::(\w+),",
                        (ROOT / "src/algorithms/state_kinds.hpp").read_text())
# Long enough for a loaded machine; a test that reaches it has failed anyway.
PATIENCE = 30
CLAIMS = []


def environment(extra=None):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("RATEWELL_")}
    return {**clean, **(extra or {})}


def ratewell(*arguments, env=None, stdin=None):
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True,
                          env=environment(env), input=stdin, timeout=4 * PATIENCE)


def replay_summary(*arguments, **options):
    result = ratewell("replay", "--json", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def log_line(second=0, peer="192.0.2.1", user="-", request="GET / HTTP/1.1", rest=' 200 5 "-" "-"'):
    """In the combined format, that many seconds into 2027."""
    stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(1798761600 + second))
    return f'{peer} - {user} [{stamp}] "{request}"{rest}\n'


def eventually(condition):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.01)
    return value


def free_port():
    """Below the ports that the system hands out, so that it stays free while its server is down.

    The one 10,000 above it is free too, for a Cluster's bus.
    """
    for port in range(11000, 20000):
        claim = socket.socket(socket.AF_UNIX)
        with contextlib.suppress(OSError), contextlib.ExitStack() as trial:
            # Held until this process ends, so that tests beside it keep off the port.
            claim.bind(f"\0ratewell-test-port-{port}")
            CLAIMS.append(claim)
            for wanted in (port, port + 10000):
                trial.enter_context(socket.create_server(("127.0.0.1", wanted)))
            return port
    raise OSError("no free port")


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A child whose output goes to a file."""

    def __init__(self, folder, command, env=None):
        folder.mkdir()
        self.folder, self.command = folder, list(map(str, command))
        self.env = environment({"STATE_DIRECTORY": str(folder / "state"), **(env or {})})
        self.start()

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=self.env,
                                            cwd=self.folder, stdin=subprocess.DEVNULL,
                                            process_group=0)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def wait_until(self, condition):
        def check():
            assert self.process.poll() is None, self.log
            return condition()
        return eventually(check)

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        """With any workers that it has forked."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    close = kill


class Redis(Process):
    def __init__(self, folder, *options, port=None, password=None, config=()):
        self.port = port or free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis(host="127.0.0.1", port=self.port, password=password)
        plain = ["--save", "", *(["--requirepass", password] if password else [])]
        super().__init__(folder, [REDIS_SERVER, *(config or plain), "--port", self.port,
                                  "--bind", "127.0.0.1", *options])

    def start(self):
        super().start()
        self.wait_until(lambda: accepts(self.port))

    def states(self):
        """The keys that hold a subject's state, without the servers' own."""
        return [key for key in self.client.scan_iter(count=10_000)
                if not re.search(rb":@fleet:|:@overrides:|probe:{", key)]

    def state_count(self):
        """Quicker than `states`, under the default prefix."""
        own = [f"ratewell:1:@fleet{name}:{{fleet}}" for name in ["", ":history", ":reports"]]
        # In one step, since the reports' key comes and goes.
        with contextlib.suppress(redis.ResponseError):
            return self.client.eval(
                "return redis.call('DBSIZE') - redis.call('EXISTS', unpack(KEYS))", len(own), *own)
        # A Cluster's other nodes answer with a redirect.
        return self.client.dbsize()

    def call(self, *words):
        """A command's reply, with none of the client library's interpretation."""
        connection = self.client.connection_pool.get_connection("")
        try:
            connection.send_command(*words)
            return connection.read_response()
        finally:
            self.client.connection_pool.release(connection)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def remaining(self):
        return self.json["limits"][0]["remaining"]


class Client:
    """One keep-alive connection."""

    def __init__(self, port, source="127.0.0.1"):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, PATIENCE, (source, 0))

    def request(self, method, target, body=None, headers=None):
        text = json.dumps(body) if isinstance(body, dict) else body
        self.connection.request(method, target, text, headers or {})
        response = self.connection.getresponse()
        return Reply(response.status, response.headers, response.read())

    def post(self, target, body=None, headers=None):
        return self.request("POST", target, body, headers)

    def get(self, target, headers=None):
        return self.request("GET", target, None, headers)

    def metrics(self):
        lines = self.get("/metrics").body.decode().splitlines()
        return {line.split()[0]: float(line.split()[1]) for line in lines if line[0] != "#"}


class UnixClient(Client):
    def __init__(self, path):
        self.connection = http.client.HTTPConnection("localhost")
        self.connection.sock = socket.socket(socket.AF_UNIX)
        self.connection.sock.settimeout(PATIENCE)
        self.connection.sock.connect(str(path))


class Server(Process, Client):
    """`ratewell serve`, and a client of it. Flags that a test leaves out get patient defaults."""

    def __init__(self, folder, *flags, env=None, program=PROGRAM):
        defaults = {"RATEWELL_HTTP": "127.0.0.1:0", "RATEWELL_STORE_TIMEOUT": f"{PATIENCE}s"}
        Process.__init__(self, folder, [program, "serve", *flags], {**defaults, **(env or {})})

    def start(self):
        logged = len(self.log) if (self.folder / "log").exists() else 0
        Process.start(self)
        listening = self.wait_until(lambda: re.search(r"listening on (.*)\n", self.log[logged:]))[1]
        self.ports = {scheme: int(port)
                      for scheme, port in re.findall(r"(http|grpc|redis)s?://\S+:(\d+)", listening)}
        self.port = self.ports["http"]
        Client.__init__(self, self.port)

    def health(self):
        return self.get("/healthz").json

    def resident_bytes(self, kind="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{kind}:\s*(\d+)", status)[1]) * 1024

    def connect(self, scheme="http"):
        return RawConnection(self.ports[scheme])

    def close(self):
        """A clean exit is also what says that no sanitizer found anything."""
        self.connection.close()
        self.thaw()
        # Unlike SIGTERM, this waits for no health check.
        self.process.send_signal(signal.SIGINT)
        try:
            assert self.process.wait(PATIENCE) == 0, self.log
        finally:
            self.kill()


class RawConnection:
    """For what a well-behaved HTTP client would not send."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
        self.stream = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stream.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data.encode() if isinstance(data, str) else data)

    def reply(self):
        status = int(self.stream.readline().split()[1])
        headers = http.client.parse_headers(self.stream)
        return Reply(status, headers, self.stream.read(int(headers.get("Content-Length", 0))))

    def skip_replies(self, count):
        """Quicker than `reply`, for replies whose body is one line of JSON."""
        while count:
            line = self.stream.readline()
            assert line, "the connection closed"
            count -= line.startswith(b"{")

    def is_closed(self):
        try:
            return self.stream.read(1) == b""
        except ConnectionResetError:
            return True


def raw_post(target, headers=""):
    return f"POST {target} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n"
