"""The clients' scopes, which renew and settle by themselves."""

import json
import subprocess

import pytest
from harness import (
    ROOT,
    Client,
    Process,
    RawConnection,
    accepts,
    environment,
    eventually,
    free_port,
)
from installed import run
from topologies import Relay

SCOPES = ROOT / "tests/e2e/apps/scopes.py"
RULES = """limits:
  - {name: tokens, per: user, cost: tokens, rate: 9999/day}
  - {name: slots, per: user, concurrent: 1}"""


@pytest.fixture(params=["node", "Ratewell", "AsyncRatewell"])
def program(request, node_app, python):
    if request.param == "node":
        return ["node", node_app / "scopes.mjs"]
    return [python, SCOPES, request.param]


@pytest.fixture
def server(serve, write):
    started = serve("--rules", write(RULES), "--http", f"127.0.0.1:{free_port()}")
    started.address = {"RATEWELL_URL": f"http://127.0.0.1:{started.port}"}
    return started


def used_at(server):
    return [limit["used"] for limit in server.post("/v1/peek?user=ann&tokens=0").json["limits"]]


def test_it_settles_on_every_way_out(program, server):
    assert list(map(json.loads, run(*program, "ways_out", env=server.address).splitlines())) == [
        ["done", 100, 0], ["RangeError", 130, 0], ["cancelled", 130, 0],
        ["RatewellDeniedError", 230, 0], ["RatewellError", 330, 0], ["replaced", 335, 0],
        ["changed", 435, 0]]


def test_it_renews_past_its_ttl_and_notices_a_loss(program, server):
    assert json.loads(run(*program, "renewed", env=server.address)) == [1, 0, 0]


def test_a_settlement_waits_for_a_server_that_restarts(program, server):
    with subprocess.Popen([*program, "server_restarts"], env=environment(server.address), text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        assert worker.stdout.readline() == "holding\n"
        server.close()
        print(file=worker.stdin, flush=True)
        assert worker.stdout.readline() == "left\n"
        server.start()
        eventually(lambda: used_at(server) == [7, 0])


def test_a_reserve_that_is_never_answered_is_cancelled(program, server, launch):
    relay = launch(Relay, server.port)

    def lose_each_reserve(reply):
        if b'"ttl_ms"' in reply:
            raise ConnectionResetError
        return reply
    relay.rewrite = lose_each_reserve
    address = {"RATEWELL_URL": relay.url.replace("redis", "http")}
    with subprocess.Popen([*program, "never_answered"], env=environment(address), text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        assert json.loads(worker.stdout.readline())[0] == "RatewellUnavailableError"
        eventually(lambda: used_at(server) == [0, 0])
        worker.communicate("\n")


def test_a_task_that_is_cancelled_at_any_step_leaves_no_slot_taken(python, server):
    output = run(python, SCOPES, "AsyncRatewell", "cancelled", env=server.address)
    tokens, slots = json.loads(output)
    assert tokens > 0 and slots == 0


def test_the_gateway_recipe_charges_what_it_sent(launch, serve, python):
    recipes, port = ROOT / "examples/recipes", free_port()
    server = serve("--rules", recipes / "model-gateway.yaml")
    launch(Process, [python, "-B", "-m", "uvicorn", "--app-dir", recipes, "--port", port,
                     "gateway:app"],
           {"RATEWELL_URL": f"http://127.0.0.1:{server.port}"}).wait_until(lambda: accepts(port))

    def used():
        limits = server.post("/v1/peek?tenant=acme&tokens=0").json["limits"]
        return [limit["used"] for limit in limits]

    assert Client(port).post("/acme/complete?prompt=a+b&max_tokens=900").body == b"a b "
    eventually(lambda: used() == [1, 4, 0])
    assert Client(port).post("/acme/complete?prompt=a&max_tokens=100000").status == 429
    with RawConnection(port) as visitor:
        visitor.send(f"POST /acme/complete?prompt={'a+' * 2000}&max_tokens=9000 HTTP/1.1\r\n"
                     "Host: localhost\r\n\r\n")
        assert b" 200 " in visitor.stream.readline() and used() == [2, 11_004, 1]
    eventually(lambda: used()[2] == 0)
    assert 2004 <= used()[1] < 4004
