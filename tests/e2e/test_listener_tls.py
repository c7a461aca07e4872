import http.client
import os
import shutil
import ssl

import grpc
import pytest
import redis as redis_py
from harness import PATIENCE, Client, eventually, raw_post


def start(serve, pki, *more):
    return serve("--rate", "5000/hour", "--grpc", "127.0.0.1:0", "--resp", "127.0.0.1:0",
                 "--tls-cert", pki / "server.pem", "--tls-key", pki / "server.key", *more)


def context_for(pki, client=None):
    context = ssl.create_default_context(cafile=pki / "ca.pem")
    if client:
        context.load_cert_chain(pki / f"{client}.pem", pki / f"{client}.key")
    return context


def https_status(server, context):
    connection = http.client.HTTPSConnection("localhost", server.port, context=context)
    connection.request("POST", "/v1/check")
    return connection.getresponse().status


def grpc_health(server, pki, client):
    files = [pki / "ca.pem", *([pki / f"{client}.key", pki / f"{client}.pem"] if client else [])]
    credentials = grpc.ssl_channel_credentials(*(file.read_bytes() for file in files))
    options = [("grpc.enable_http_proxy", 0), ("grpc.ssl_target_name_override", "localhost")]
    with grpc.secure_channel(f"127.0.0.1:{server.ports['grpc']}", credentials, options) as channel:
        return channel.unary_unary("/grpc.health.v1.Health/Check")(b"", PATIENCE)


def test_every_listener_serves_clients_with_a_certificate_and_no_others(serve, pki):
    server = start(serve, pki, "--tls-client-ca", pki / "ca.pem")
    assert https_status(server, context_for(pki, "client")) == 200
    assert grpc_health(server, pki, "client") == b"\x08\x01"
    assert redis_py.Redis("localhost", server.ports["redis"], ssl=True, ssl_ca_certs=pki / "ca.pem",
                          ssl_certfile=pki / "client.pem", ssl_keyfile=pki / "client.key").ping()
    for client in [None, "stranger"]:
        with pytest.raises(OSError):
            https_status(server, context_for(pki, client))
        with pytest.raises(grpc.RpcError):
            grpc_health(server, pki, client)
    with pytest.raises((OSError, http.client.HTTPException)):
        Client(server.port).get("/healthz")


def test_tls_can_be_kept_to_one_listener(serve, pki):
    server = start(serve, pki, "--tls-only", "grpc")
    assert server.get("/healthz").status == 200
    assert grpc_health(server, pki, None) == b"\x08\x01"


def test_a_deep_pipeline_passes_through_tls(serve, pki, store):
    server = start(serve, pki, "--store", store)
    with server.connect() as connection:
        connection.stream.close()
        connection.socket = context_for(pki).wrap_socket(connection.socket, False,
                                                         server_hostname="localhost")
        connection.stream = connection.socket.makefile("rb")
        connection.send(raw_post("/v1/check") * 1000 + raw_post("/absent", "Connection: close\r\n"))
        assert [connection.reply().remaining for _ in range(1000)] == [*range(4999, 3999, -1)]
        assert connection.reply().status == 404 and connection.is_closed()


def test_a_renewal_that_fails_to_load_is_reported_and_tried_again(serve, pki, tmp_path):
    own = shutil.copytree(pki, tmp_path / "pki")
    server = start(serve, own, "--tls-only", "grpc")
    certificate = own / "server.pem"
    certificate.write_text("half a certificate")
    os.utime(certificate, (1, 1))
    assert "cannot load the certificate" in server.get("/healthz").json["warnings"][0]
    assert grpc_health(server, pki, None) == b"\x08\x01"
    assert server.log.count("keeping the old TLS files") == 1

    shutil.copy(pki / "server.pem", own / "mended.pem")
    os.utime(own / "mended.pem", (1, 1))
    os.replace(own / "mended.pem", certificate)
    eventually(lambda: not server.get("/healthz").json["warnings"])
    assert "loaded the new TLS files" in server.log


def test_a_handshake_that_never_comes_is_cut_off(serve, pki):
    with start(serve, pki, "--client-timeout", "200ms").connect() as connection:
        assert connection.is_closed()
