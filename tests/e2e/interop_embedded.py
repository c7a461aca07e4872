"""Sites with nothing else to run: the packages are installed, and no Ratewell is on the PATH."""

import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from callers import CLIENTS, Caller, program_of
from harness import (
    BUILD,
    PATIENCE,
    Client,
    Process,
    UnixClient,
    accepts,
    environment,
    eventually,
    free_port,
)
from helpers import freeze, kill, process_of, running_under, unread_bytes
from installed import run
from topologies import Relay

EXPRESS = """import express from 'express';
import { rateLimit } from 'ratewell';
const app = express();
app.use(rateLimit({ embedded: true, rate: '100/hour' }));
app.get('/', (_, response) => response.send('Hi')).listen(process.env.PORT, '127.0.0.1');
"""
CLUSTER = """import cluster from 'node:cluster';
cluster.setupPrimary({ exec: import.meta.dirname + '/app.mjs' });
for (let count = 0; count < 4; count += 1) cluster.fork();
"""
FLASK = """import flask, ratewell
app = flask.Flask(__name__)
app.wsgi_app = ratewell.WSGIRateLimitMiddleware(app.wsgi_app, embedded=True, rate="100/hour")
@app.get("/")
def hello(): return "Hi"
"""
FASTAPI = """import fastapi, ratewell
app = fastapi.FastAPI()
app.add_middleware(ratewell.RateLimitMiddleware, embedded=True, rate="100/hour")
@app.get("/")
def hello(): return "Hi"
"""
OWN_LIMIT = {"key": "a", "rate": "9/day"}
UNSAVED = "ratewell_state_unsaved_seconds"
PATH = os.pathsep.join(folder for folder in os.environ["PATH"].split(os.pathsep)
                       if not Path(folder, "ratewell").exists())


@pytest.fixture(scope="module")
def project(deb, node_app, python, tmp_path_factory):
    """The server's packages are in it alone."""
    folder = tmp_path_factory.mktemp("project")
    for name, text in [("app.mjs", EXPRESS), ("cluster.mjs", CLUSTER), ("wsgi_app.py", FLASK),
                       ("asgi_app.py", FASTAPI)]:
        (folder / name).write_text(text)
    run("npm", "install", "--prefix", folder, *node_app.glob("ratewell-*.tgz"), "express",
        max(BUILD.glob("ratewell-server-*.tgz")))
    run(python, "-m", "pip", "install", "--target", folder,
        max(BUILD.glob("ratewell_server-*.whl")))
    return folder


@pytest.fixture
def site(launch, project, python, short_path):
    def start(kind):
        port = free_port()
        gunicorn = [python, "-m", "gunicorn", "-w", 4, "-b", f"127.0.0.1:{port}", "wsgi_app:app"]
        app = launch(Process, {
            "express": ["node", project / "app.mjs"],
            "cluster": ["node", project / "cluster.mjs"],
            "flask": [python, "-m", "flask", "--app", "wsgi_app", "run", "--port", port],
            "gunicorn": gunicorn,
            "preloaded": [*gunicorn, "--preload"],
            "fastapi": [python, "-m", "uvicorn", "--port", port, "asgi_app:app"],
        }[kind], {"PORT": str(port), "PATH": PATH, "PYTHONPATH": str(project),
                  "TMPDIR": str(short_path)})
        app.wait_until(lambda: accepts(port))
        app.get = lambda _=None: Client(port).get("/")
        return app
    return start


def wait_until_saved(temporary_folder):
    started = time.monotonic()
    helper = UnixClient(next(temporary_folder.glob("*/*.sock")))
    eventually(lambda: time.monotonic() - started > helper.metrics()[UNSAVED])
    helper.connection.close()


@pytest.mark.parametrize("kind",
                         ["express", "cluster", "flask", "gunicorn", "preloaded", "fastapi"])
def test_workers_share_an_exact_limit_that_outlives_their_helper(site, short_path, kind):
    app = site(kind)
    with ThreadPoolExecutor(16) as clients:
        statuses = [reply.status for reply in clients.map(app.get, range(200))]
    assert (statuses.count(200), statuses.count(429)) == (100, 100)

    [helper] = eventually(lambda: len(found := running_under(short_path)) == 1 and found)
    wait_until_saved(short_path)
    kill(helper)
    with ThreadPoolExecutor(16) as clients:
        assert {reply.status for reply in clients.map(app.get, range(50))} == {429}

    app.kill()
    eventually(lambda: not running_under(short_path))


@pytest.fixture(params=CLIENTS)
def attach(request, launch, node_app, python, short_path):
    """Gives a client that has an open connection to its helper, and the helper's socket."""
    def start(store):
        client = launch(Caller, program_of(request.param, node_app, python),
                        embedded={"store": store},
                        env={"PATH": f"{BUILD}{os.pathsep}{PATH}", "TMPDIR": str(short_path),
                             "RATEWELL_STORE_TIMEOUT": f"{PATIENCE}s"})
        assert client("check", OWN_LIMIT)["limits"][0]["used"] == 1
        return client, next(short_path.glob("*/*.sock"))
    yield start
    for helper in running_under(short_path):
        kill(helper)


def test_a_call_that_a_killed_helper_never_read_goes_to_its_successor(attach, redis):
    client, socket_path = attach(redis.url)
    freeze(helper := process_of(socket_path))
    client.start("check", OWN_LIMIT)
    eventually(lambda: unread_bytes(socket_path))
    kill(helper)
    assert "error" not in (result := client.result()), result
    assert result["limits"][0]["used"] == 2


def test_a_call_that_a_killed_helper_had_read_is_not_sent_again(attach, launch, redis):
    relay = launch(Relay, redis.port)
    client, socket_path = attach(relay.url)
    doomed = [process_of(socket_path)]

    def kill_once_charged(reply):
        if relay.reply_mark in reply and doomed:
            kill(doomed.pop())
        return reply
    relay.rewrite = kill_once_charged
    assert client("check", OWN_LIMIT)["error"] == "RatewellUnavailableError"
    assert client("peek", OWN_LIMIT)["limits"][0]["used"] == 2


def test_the_program_needs_only_glibc_and_is_a_command(project):
    for program in "ratewell_server/ratewell", "node_modules/ratewell-server/ratewell":
        needed = {line.split()[1].split(".")[0].split("-")[0]
                  for line in run("objdump", "-p", project / program).splitlines()
                  if "NEEDED" in line}
        assert "libc" in needed and needed <= {"libc", "libm", "ld"}
    for command in "bin/ratewell", "node_modules/.bin/ratewell":
        assert run(project / command, "--version", env={"PYTHONPATH": str(project)}) == run(
            BUILD / "ratewell", "--version")


@pytest.mark.parametrize("client", ["node", "python"])
def test_settings_reach_the_helper_or_the_error_says_what_is_missing(
        node_app, python, redis, write, short_path, client):
    def outcome(path, rules):
        settings = {"rules": str(write(rules)), "store": redis.url}
        command = [shutil.which("node"), "-e", f"""
            new (require('ratewell').Ratewell)({{ embedded: {settings}, timeoutMs: 30_000 }})
              .check({{}}).then(({{ limits }}) => console.log(limits[0].name))"""
        ] if client == "node" else [python, "-c", f"""if True:
            import ratewell
            print(ratewell.Ratewell(embedded={settings}, timeout=30).check().limits[0].name)"""]
        result = subprocess.run(command, cwd=node_app, capture_output=True, text=True,
                                env=environment({"PATH": str(path), "TMPDIR": str(short_path)}))
        return result.stdout + result.stderr

    assert "install the package ratewell-server" in outcome(PATH, "")
    assert "did you mean 'day'" in outcome(BUILD, "limits: [{name: all, rate: 1/dya}]")
    assert outcome(BUILD, "limits: [{name: all, rate: 1/day}]") == "all\n"
    assert len(redis.states()) == 1
    eventually(lambda: not running_under(short_path))
