import contextlib
import functools
import itertools
import json
import runpy
import subprocess
import tempfile
import types
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "installed", "load")

import harness  # noqa: E402

pytest_plugins = ["installed"]


@pytest.fixture
def launch(tmp_path):
    """Starts a harness class in a folder of its own, and closes it after the test."""
    numbers = itertools.count()
    with contextlib.ExitStack() as running:
        def start(kind, *arguments, **options):
            started = kind(tmp_path / f"{kind.__name__}{next(numbers)}", *arguments, **options)
            return running.enter_context(contextlib.closing(started))
        yield start


@pytest.fixture
def short_path():
    """A folder for Unix sockets, whose paths must be short."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def serve(launch):
    return functools.partial(launch, harness.Server)


@pytest.fixture
def redis(launch):
    return launch(harness.Redis)


@pytest.fixture(params=["memory", "redis"])
def store(request):
    """The URL of each kind of store in turn."""
    return "memory" if request.param == "memory" else request.getfixturevalue("redis").url


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="rules.yaml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path
    return write_file


@pytest.fixture
def read_line(write):
    """Replays one request from the start of 2027. Gives its attributes, and its format's name."""
    names = ["ip", "method", "path", "host", "user", "query.q", "header.user-agent"]
    rules = write(json.dumps({"limits": [{"name": name, "per": name, "rate": "0/s"}
                                         for name in names]}))

    def read(line, *flags):
        summary = harness.replay_summary("--rules", rules, *flags, write(line, "log"))
        assert (summary["from"], summary["lines"]["read"]) == ("2027-01-01T00:00:00Z", 1)
        subjects = [each["subject"] for limit in summary["limits"] for each in limit["denied_most"]]
        return " ".join(subjects), *summary["lines"]["formats"]
    return read


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """A folder with two authorities, and certificates from the first."""
    folder = tmp_path_factory.mktemp("pki")

    def issue(name, *more):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}", "-keyout",
                        f"{name}.key", "-out", f"{name}.pem", *more],
                       cwd=folder, check=True, capture_output=True)

    issue("ca")
    issue("stranger")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    issue("server", *signed, "-addext", "subjectAltName=DNS:localhost")
    issue("client", *signed)
    return folder


@pytest.fixture(scope="session")
def messages(tmp_path_factory):
    """The protocol's message classes, as protoc makes them for Python."""
    folder = tmp_path_factory.mktemp("messages")
    classes = {}
    for proto in harness.ROOT.glob("src/server/*/*.proto"):
        subprocess.run(["protoc", f"--python_out={folder}", f"-I{proto.parent}", proto], check=True)
        classes.update(runpy.run_path(str(folder / f"{proto.stem}_pb2.py")))
    return types.SimpleNamespace(**classes)
