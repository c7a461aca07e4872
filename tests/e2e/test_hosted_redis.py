"""What hosted Redis services ask of a client."""

import contextlib
import socket
import threading
import time

import pytest
from harness import Redis, eventually, ratewell
from test_tls import start_tls_redis


def is_exact(server):
    return not server.post("/v1/check").json["degraded"]


def test_valkeys_schemes_are_redis_own(launch, serve, pki):
    redis = start_tls_redis(launch, pki, "--tls-auth-clients", "no")
    assert is_exact(serve("--rate", "9/h", "--store", redis.url.replace("redis", "valkey")))
    assert is_exact(serve("--rate", "9/h", "--store", redis.tls_url.replace("rediss", "valkeys"),
                          "--store-ca", pki / "ca.pem"))


def test_a_pinned_certificate_is_trusted_under_any_name(launch, serve, pki):
    url = start_tls_redis(launch, pki, "--tls-auth-clients", "no").tls_url.replace(
        "localhost", "127.0.0.1")
    server = serve("--rate", "9/h", "--store", url, "--store-ca", pki / "server.pem")
    assert is_exact(server) and server.health()["warnings"] == []
    other = ratewell("check", "--rate", "9/h", "--store", url, "--store-ca", pki / "client.pem")
    assert "is not trusted" in other.stderr


def test_a_url_can_turn_verification_off_with_a_warning(launch, serve, pki):
    redis = start_tls_redis(launch, pki, "--tls-auth-clients", "no")
    server = serve("--rate", "9/h", "--store", redis.tls_url + "?ssl_cert_reqs=none")
    assert is_exact(server) and "is not verified" in server.health()["warnings"][0]
    for url, message in [(redis.tls_url + "/0?ssl_cert_reqs=CERT_REQUIRED", "is not trusted"),
                         (redis.tls_url + "?timeout=1", "no option but ssl_cert_reqs"),
                         (redis.url + "?ssl_cert_reqs=none", "rediss://")]:
        assert message in ratewell("check", "--rate", "9/h", "--store", url).stderr


def test_a_new_token_is_sent_on_the_open_connection(launch, serve, write):
    first, second = "a" * 5000, "b" * 5000
    redis = launch(Redis, password=first)
    server = serve("--rate", "9/h", "--store", redis.url, "--threads", 1,
                   "--store-password-file", write(first, "token"))

    def logins():
        counts = redis.client.info("commandstats")["cmdstat_auth"]
        return counts["calls"] - counts["failed_calls"]

    write(second, "token")
    eventually(lambda: "keeps its old login" in str(server.health()["warnings"]))
    assert is_exact(server)
    before, connections = logins(), redis.client.info("stats")["total_connections_received"]
    redis.client.config_set("requirepass", second)
    eventually(lambda: logins() > before)
    assert is_exact(server)
    assert redis.client.info("stats")["total_connections_received"] == connections


@pytest.mark.parametrize("error", [
    "ERR IAM Authentication service is not available", "ERR (ERR_IAM_EXHAUSTED)",
    "ERR max concurrent connections exceeded", "upstream failure"])
def test_a_passing_refusal_is_an_outage_with_back_off(serve, error):
    tried_at, began = [], time.monotonic()

    def refuse(listener):
        while len(tried_at) < 5:
            with listener.accept()[0] as connection:
                tried_at.append(time.monotonic())
                connection.recv(1)
                connection.sendall(f"-{error}\r\n".encode())
                with contextlib.suppress(OSError):
                    while connection.recv(1 << 16):
                        pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, args=[listener], daemon=True).start()
        server = serve("--rate", "9/h", "--threads", 1,
                       "--store", f"redis://:token@127.0.0.1:{listener.getsockname()[1]}")
        assert not is_exact(server) and "password" not in server.log
        eventually(lambda: len(tried_at) == 5)
    # Without back-off, a pause is at most 0.3 s. A busy machine only makes the whole longer.
    assert tried_at[4] - began > 2
