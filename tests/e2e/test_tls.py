import re
import shutil

from harness import Redis, eventually, free_port, ratewell


def start_tls_redis(launch, pki, *options):
    port = free_port()
    redis = launch(Redis, "--tls-port", port, "--tls-cert-file", pki / "server.pem",
                   "--tls-key-file", pki / "server.key", "--tls-ca-cert-file", pki / "ca.pem",
                   *options)
    redis.tls_url = f"rediss://localhost:{port}"
    return redis


def login(pki, ca="ca", client="client"):
    return ["--store-ca", pki / f"{ca}.pem",
            *(["--store-cert", pki / f"{client}.pem", "--store-key", pki / f"{client}.key"]
              if client else [])]


def test_it_limits_over_tls_with_a_client_certificate(launch, serve, pki):
    redis = start_tls_redis(launch, pki)
    server = serve("--rate", "2/h", "--store", redis.tls_url, *login(pki))
    assert [server.post("/v1/check").status for _ in range(3)] == [200, 200, 429]
    assert len(redis.states()) == 1


def test_a_cluster_node_announced_by_address_is_checked_against_the_urls_name(launch, serve, pki):
    redis = start_tls_redis(launch, pki, "--cluster-enabled", "yes", "--tls-cluster", "yes",
                            "--cluster-announce-ip", "127.0.0.1")
    redis.call("CLUSTER", "ADDSLOTS", *range(16384))
    eventually(lambda: b"cluster_state:ok" in redis.call("CLUSTER", "INFO"))
    server = serve("--rate", "2/h", "--store", redis.tls_url, *login(pki))
    assert server.post("/v1/check").json["degraded"] is False
    assert "primaries 127.0.0.1:" in server.log


def test_a_wrong_certificate_stops_the_start(launch, pki):
    url = start_tls_redis(launch, pki).tls_url
    for store, flags, cause in [
        (url.replace("localhost", "127.0.0.1"), login(pki), "is not for 127.0.0.1"),
        (url, login(pki, ca="stranger"), "is not trusted"),
        (url, [], "is not trusted"),
        (url, login(pki, client=None), "TLS failed"),
        (url, login(pki, client="stranger"), "TLS failed"),
        (url, login(pki, ca="absent"), "cannot load the CA file"),
        (url, [*login(pki)[:-1], pki / "ca.key"], "cannot load the private key"),
        (url.replace("rediss", "redis"), login(pki), "rediss://"),
    ]:
        result = ratewell("serve", "--http", "127.0.0.1:0", "--store-timeout", "30s",
                          "--store", store, *flags)
        assert result.returncode == 2 and cause in result.stderr


def test_the_wrong_scheme_gets_a_hint(launch, pki):
    redis = start_tls_redis(launch, pki)
    for store, hint in [(redis.tls_url.replace("rediss", "redis"), "write rediss://"),
                        (redis.url.replace("redis", "rediss"), "write redis://|TLS failed")]:
        assert re.search(hint, ratewell("check", "--rate", "1/s", "--store", store).stderr)


def test_a_renewed_file_is_used_at_the_next_reconnect(launch, serve, pki, tmp_path):
    redis = start_tls_redis(launch, pki, "--tls-auth-clients", "no")
    redis.kill()
    shutil.copy(pki / "stranger.pem", tmp_path / "ca.pem")
    server = serve("--rate", "2/h", "--store", redis.tls_url, "--store-ca", tmp_path / "ca.pem")
    redis.start()
    eventually(lambda: "is not trusted" in server.log)
    shutil.copy(pki / "ca.pem", tmp_path / "ca.pem")
    eventually(lambda: not server.post("/v1/peek").json["degraded"])
