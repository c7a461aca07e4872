import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, accepts, eventually, raw_post


def test_pipelined_replies_keep_their_order(serve, store):
    server = serve("--rate", "5000/hour", "--store", store)
    with server.connect() as connection, ThreadPoolExecutor() as background:
        # An error is ready at once, and a decision only after Redis answers.
        background.submit(connection.send, (raw_post("/v1/check") + raw_post("/absent")) * 2000)
        for used in range(1, 2001):
            assert connection.reply().remaining == 5000 - used
            assert connection.reply().status == 404


def test_a_client_that_stops_sending_still_gets_its_replies(serve, store):
    with serve("--rate", "500/hour", "--store", store).connect() as connection:
        connection.send(raw_post("/v1/check") * 300)
        connection.socket.shutdown(socket.SHUT_WR)
        assert [connection.reply().status for _ in range(300)] == [200] * 300
        assert connection.is_closed()


def test_nothing_after_a_closing_request_is_run(serve):
    server = serve("--rate", "5/hour")
    with server.connect() as connection:
        connection.send(raw_post("/v1/check", "Connection: close\r\n") + raw_post("/v1/check"))
        assert connection.reply().headers["Connection"] == "close"
        assert connection.is_closed()
    assert server.post("/v1/peek").remaining == 4


def test_http_1_0_keeps_alive_only_if_asked(serve):
    with serve().connect() as connection:
        connection.send("GET http://localhost/healthz HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
        reply = connection.reply()
        assert (reply.status, reply.headers["Connection"]) == (200, "keep-alive")
        connection.send("HEAD /healthz HTTP/1.0\r\n\r\n")
        assert connection.reply().body == b""
        assert connection.is_closed()


def test_a_held_back_body_is_asked_for(serve):
    with serve("--rate", "5/hour").connect() as connection:
        connection.send(raw_post("/v1/check", "Expect: 100-continue\r\nContent-Length: 10\r\n"))
        assert connection.reply().status == 100
        connection.send('{"cost":2}')
        assert connection.reply().remaining == 3


@pytest.mark.parametrize("sent, status", [
    ("nonsense\r\n\r\n", 400),
    (raw_post("/v1/check", "Content-Length: 500000\r\n") + "x" * 500000, 413),
    (raw_post("/v1/check", "X: " + "x" * 70000 + "\r\n"), 431),
], ids=["malformed", "body", "headers"])
def test_an_unreadable_request_is_answered_before_the_close(serve, sent, status):
    with serve().connect() as connection:
        connection.send(sent)
        assert connection.reply().status == status
        assert connection.is_closed()


def test_a_request_that_trickles_in_is_cut_off(serve):
    with serve("--client-timeout", "300ms").connect() as connection:
        connection.send("POST /v1/check HTTP/1.1\r\n")
        with ThreadPoolExecutor() as background:
            reply = background.submit(connection.reply)
            while not reply.done():
                connection.send("X: y\r\n")
                time.sleep(0.05)
        assert reply.result().status == 408


def test_an_idle_connection_is_closed(serve):
    with serve("--idle-timeout", "100ms").connect() as connection:
        assert connection.is_closed()


def test_a_client_that_never_reads_is_dropped_and_others_are_served(serve):
    server = serve("--rate", "5/hour", "--client-timeout", "300ms", "--threads", 1)
    with server.connect() as connection, pytest.raises(ConnectionError):
        for _ in range(10_000):
            connection.send(raw_post("/absent") * 1000)
    assert server.post("/v1/check").status == 200


def test_a_client_that_leaves_before_its_answer_does_no_harm(serve, redis):
    server = serve("--rate", "500/hour", "--store", redis.url)
    redis.freeze()
    with server.connect() as connection:
        connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
        connection.send(raw_post("/absent") + raw_post("/v1/check"))
        assert connection.reply().status == 404
    redis.thaw()
    eventually(lambda: server.post("/v1/peek").remaining == 499)


def test_sigterm_answers_what_is_under_way_and_exits_cleanly(serve, redis):
    server = serve("--rate", "5/hour", "--store", redis.url)
    redis.freeze()
    with server.connect() as idle, server.connect() as busy:
        busy.send(raw_post("/absent") + raw_post("/v1/check"))
        assert busy.reply().status == 404
        server.process.terminate()
        assert idle.is_closed()
        eventually(lambda: not accepts(server.port))
        redis.thaw()
        assert busy.reply().remaining == 4
        assert busy.is_closed()
    assert server.process.wait(PATIENCE) == 0
