"""Our Node and Python clients, installed from their packages."""

import socket
import subprocess
import time

import pytest
from callers import CLIENTS, Caller, program_of
from harness import PATIENCE, ROOT, Client, environment, eventually, free_port
from installed import run
from proxies import Rechunker
from topologies import Relay

APPS = ROOT / "tests/e2e/apps"
RULES = "limits: [{name: user, per: user, rate: 3/hour}]"
ANN = {"attributes": {"user": "ann é", "absent": None}}


def url_of(port):
    return f"http://127.0.0.1:{port}"


@pytest.fixture(params=CLIENTS)
def calls(request, launch, node_app, python):
    def make(port, *sequence, **options):
        client = launch(Caller, program_of(request.param, node_app, python),
                        **{"url": url_of(port), **options})
        return [client(*call) for call in sequence]
    return make


@pytest.fixture(params=CLIENTS)
def crowd(request, node_app, python):
    """Starts callers, and returns what stops them and gives their count of admissions."""
    program = ["node", node_app / "crowd.mjs"] if request.param == "node" else [
        python, APPS / "crowd.py", request.param]
    started = []

    def start(urls, longest_pause_ms):
        callers = subprocess.Popen(
            [*program, "{}", str(longest_pause_ms)], env=environment({"RATEWELL_URL": urls}),
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        started.append(callers)

        def stop():
            output, _ = callers.communicate(timeout=PATIENCE)
            assert callers.returncode == 0, output
            return int(output)
        return stop
    yield start
    for callers in started:
        callers.kill()


def used(server):
    limit = Client(server.port).post("/v1/peek?key=crowd").json["limits"][0]
    return limit["limit"] - limit["remaining"]


def test_every_call_works_by_rules_and_by_a_callers_own_rate(calls, serve, write):
    server = serve("--rules", write(RULES), env={"RATEWELL_ADMIN_TOKEN": "sesame"})
    for subject in ANN, {"key": 7, "rate": "3/hour", "algorithm": "token_bucket", "burst": 3}:
        results = calls(server.port, *[(name, {**subject, "cost": cost}) for name, cost in [
            ("check", 1), ("peek", 1), ("charge", 2), ("check", 1), ("check", 4), ("refund", 1),
            ("reset", 1)]], token="sesame")
        assert [(each["allowed"], each["limits"][0]["remaining"]) for each in results] == [
            (True, 2), (True, 2), (True, 0), (False, 0), (False, 0), (True, 1), (True, 3)]
        denial, never = results[3:5]
        assert int(denial["headers"]["retry-after"]) == -(-denial["retry_after_ms"] // 1000) > 0
        assert never["retry_after_ms"] is never["limits"][0]["retry_after_ms"] is None


def test_acquire_waits_for_admission_and_for_a_delay_but_not_in_vain(calls, serve):
    slow = {"key": "a", "rate": "1/500ms", "timeout": PATIENCE}
    paced = {**slow, "burst": 9, "algorithm": "leaky_bucket"}
    hopeless = {**slow, "rate": "1/hour"}
    started = time.monotonic()
    results = calls(serve().port, *[("acquire", each) for each in [
        slow, slow, paced, paced, hopeless, hopeless, {**slow, "cost": 2}]])
    assert time.monotonic() - started >= 1
    assert [(each["allowed"], each["delay_ms"]) for each in results] == (
        [(True, 0)] * 5 + [(False, 0)] * 2)


def test_a_refusal_names_its_cause_and_is_never_allowed(calls, serve):
    server = serve("--rate", "1/s", env={"RATEWELL_ADMIN_TOKEN": "sesame"})
    results = calls(server.port, ("check", {"key": "a", "rate": "1/dya"}), ("check", {"cots": 1}),
                    ("reset", {}), on_unavailable="allow")
    results += calls(server.port, ("check", {}), url=url_of(server.port) + "/elsewhere")
    for result, cause in zip(results, ["'day'", "'cost'", "RATEWELL_ADMIN_TOKEN", "no route"]):
        assert result["error"] == "RatewellError" and cause in result["message"]


def test_a_bad_certificate_or_a_full_server_is_never_allowed(calls, serve, pki):
    port = serve("--tls-cert", pki / "server.pem", "--tls-key", pki / "server.key").port
    [untrusted] = calls(port, ("check", {}), url=f"https://localhost:{port}",
                        on_unavailable="allow")
    assert untrusted["error"] == "RatewellError" and "certificate" in untrusted["message"]
    crowd = [("check", {"key": number}) for number in range(1500)]
    port = serve("--rate", "1/hour", "--max-memory", "64KiB").port
    assert "--max-memory" in calls(port, *crowd, on_unavailable="allow")[-1]["message"]


def test_an_absent_or_silent_server_is_an_error_unless_the_application_allows(calls):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port, cause in [(free_port(), "refused"), (silent.getsockname()[1], "within 200 ms")]:
            [failed] = calls(port, ("check", {}), timeout=0.2)
            assert failed["error"] == "RatewellUnavailableError"
            assert cause in failed["message"].lower() and url_of(port) in failed["message"]
            [allowed] = calls(port, ("check", {}), timeout=0.2, on_unavailable="allow")
            assert (allowed["allowed"], allowed["degraded"]) == (True, True)


def test_a_connection_is_kept_and_a_charge_whose_reply_is_lost_is_not_resent(calls, serve, launch):
    server = serve("--rate", "9/hour")
    relay = launch(Relay, server.port)
    relay.loses_next_reply, relay.reply_mark = True, b'"remaining":6'
    results = calls(relay.listener.getsockname()[1], *[("charge", {})] * 4)
    assert results[2]["error"] == "RatewellUnavailableError"
    assert results[3]["limits"][0]["remaining"] == 5
    assert relay.connections == 2


def test_a_call_on_a_reservation_is_repeated_after_a_lost_reply(calls, serve, launch):
    relay = launch(Relay, serve("--rate", "9/hour").port)
    held = {"reservation": "id"}
    for call, mark, used_after in [(("reserve", {"cost": 2}), b'"ttl_ms"', 2),
                                   (("reserve", held), b'"ttl_ms"', 3),
                                   (("renew", held), b'"applied"', 3),
                                   (("settle", {**held, "cost": 4}), b'"applied"', 6)]:
        relay.loses_next_reply, relay.reply_mark = True, mark
        [result] = calls(relay.listener.getsockname()[1], call)
        assert not relay.loses_next_reply and result["limits"][0]["used"] == used_after
        assert result["reservation"] if call[0] == "reserve" else "applied" in result


def test_a_decision_has_the_use_and_the_reason(calls, serve, write):
    server = serve("--rules", write("limits: [{name: a, rate: 1/hour, lockout: 2h}]"))
    [limit] = calls(server.port, ("charge", {"cost": 3}), ("check", {}))[1]["limits"]
    assert (limit["used"], limit["reason"]) == (3, "lockout")


def test_only_a_call_that_was_never_sent_goes_to_the_next_url(calls, serve, launch, short_path):
    first = serve("--rate", "9/hour")
    serve("--rate", "5/hour", "--http", f"unix:{short_path}/s,127.0.0.1:0")
    relay = launch(Relay, first.port)
    relay.loses_next_reply, relay.reply_mark = True, b'"remaining":7'
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = [free_port(), silent.getsockname()[1], relay.listener.getsockname()[1]]
        results = calls(0, *[("check", {})] * 3, timeout=1,
                        url=[*map(url_of, ports), f"unix:{short_path}/s"])
    assert results[0]["limits"][0]["remaining"] == 8
    assert results[1]["error"] == "RatewellUnavailableError"
    assert results[2]["limits"][0]["remaining"] == 4


def test_stopping_either_of_two_servers_fails_no_call_and_runs_none_twice(crowd, serve, redis):
    servers = [serve("--rate", "1000000000/day", "--algorithm", "fixed_window", "--store",
                     redis.url, "--http", f"127.0.0.1:{free_port()}") for _ in range(2)]
    stop = crowd(", ".join(url_of(server.port) for server in servers), 0)
    for turn in range(8):
        stopping, other = servers[turn % 2], servers[1 - turn % 2]
        enough = used(other) + 200
        eventually(lambda: used(other) > enough)  # noqa: B023
        stopping.close()
        stopping.start()
    assert stop() == used(servers[0])


def test_a_server_that_closes_idle_connections_fails_no_call(crowd, serve):
    server = serve("--rate", "1000000/day", "--idle-timeout", "200ms")
    stop = crowd(url_of(server.port), 400)
    eventually(lambda: used(server) > 320)
    assert stop() == used(server)


def test_calls_go_through_tls_and_through_a_proxy_that_chunks(calls, serve, launch, pki):
    server = serve("--rate", "9/hour", "--tls-cert", pki / "server.pem", "--tls-key",
                   pki / "server.key")
    trust = dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], str(pki / "ca.pem"))
    secured = calls(0, *[("check", {})] * 2, url=f"https://localhost:{server.port}", env=trust)
    proxy = launch(Rechunker, serve("--rate", "9/hour").port)
    proxied = calls(0, *[("check", {})] * 2, url=f"{url_of(proxy.port)}/limits/")
    assert [each["limits"][0]["remaining"] for each in secured + proxied] == [8, 7, 8, 7]


@pytest.mark.parametrize("client", ["node", "python"])
def test_calls_made_together_share_a_trip_and_fail_apart(serve, launch, node_app, python, client):
    command = ["node", "--input-type=module", "-e", """
        import { Ratewell } from 'ratewell';
        const client = new Ratewell({ timeoutMs: 30_000 });
        const keys = [...Array(100).fill('a'), 'x'.repeat(9000), 'x'.repeat(70_000)];
        const calls = keys.map((key) => client.check({ key }));
        for (const { value, reason } of await Promise.allSettled(calls)) {
            console.log(value?.limits[0].remaining ?? reason.status);
        }"""
    ] if client == "node" else [python, "-c", """if True:
        import asyncio, ratewell
        async def together(client):
            keys = ["a"] * 100 + ["x" * 9000, "x" * 70_000]
            return await asyncio.gather(*(client.check(key=key) for key in keys),
                                        return_exceptions=True)
        for each in asyncio.run(together(ratewell.AsyncRatewell(timeout=30))):
            print(each.status if isinstance(each, Exception) else each.limits[0].remaining)"""]
    proxy = launch(Rechunker, serve("--rate", "100/hour").port)
    output = run(*command, cwd=node_app, env={"RATEWELL_URL": f"{url_of(proxy.port)}/limits"})
    assert list(map(int, output.split())) == [*reversed(range(100)), 400, 500]
    proxy.wait_until(lambda: len(proxy.requests()) >= 4)
    # Two batches, and a greeting for each one's connection.
    assert len(proxy.requests()) == 4


@pytest.mark.parametrize("client", ["node", "python"])
def test_a_busy_application_does_not_take_ratewell_for_silent(serve, node_app, python, client):
    command = ["node", "--input-type=module", "-e", """
        import { Ratewell } from 'ratewell';
        const client = new Ratewell({ onUnavailable: 'allow' });
        const calls = Array.from({ length: 5000 }, () => client.check({}));
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);
        console.log((await Promise.all(calls)).filter((each) => each.allowed).length);"""
    ] if client == "node" else [python, "-c", """if True:
        import asyncio, ratewell
        async def flood(client):
            return await asyncio.gather(*(client.check() for _ in range(5000)))
        print(sum(map(bool, asyncio.run(flood(ratewell.AsyncRatewell(on_unavailable="allow"))))))"""
    ]
    env = {"RATEWELL_URL": url_of(serve("--rate", "10/hour").port)}
    assert run(*command, cwd=node_app, env=env) == "10\n"


def test_the_types_fit_the_frameworks_own(node_app):
    assert run("npx", "tsc", "--noEmit", "--strict", "--module", "node16", "--skipLibCheck",
               "typed.ts", cwd=node_app) == ""


def test_a_forked_python_process_takes_a_connection_of_its_own(serve, launch, python):
    relay = launch(Relay, serve("--rate", "9/hour").port)
    run(python, "-c", """if True:
        import os, ratewell
        client = ratewell.Ratewell(timeout=30)
        client.check()
        os.wait() if os.fork() else client.check()""",
        env={"RATEWELL_URL": url_of(relay.listener.getsockname()[1])})
    assert relay.connections == 2
