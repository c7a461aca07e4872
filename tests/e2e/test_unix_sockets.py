"""`--http unix:PATH`, alone and beside other listeners."""

import stat

import pytest
from harness import Client, UnixClient, ratewell

FORWARDED = {"X-Forwarded-For": "203.0.113.7", "X-Forwarded-Method": "GET", "X-Forwarded-Uri": "/"}


@pytest.fixture
def path(short_path):
    return short_path / "a socket"


def test_listeners_share_the_limits_and_judge_access_apart(serve, path):
    server = serve("--rate", "2/hour", "--http", f"unix:{path}", "--http", "0.0.0.0:0")
    local, public = UnixClient(path), Client(server.port)
    assert [each.post("/v1/check?key=a").status for each in (local, public, local)] == [
        200, 200, 429]
    assert [each.post("/v1/reset?key=a").status for each in (public, local)] == [403, 200]
    assert local.get("/v1/auth/nginx", FORWARDED).status == 200


@pytest.mark.parametrize("flags, mode", [([], 0o600), (["--socket-mode", "660"], 0o660)])
def test_a_socket_has_its_mode_and_goes_with_the_server(serve, path, flags, mode):
    server = serve("--http", f"unix:{path},127.0.0.1:0", *flags)
    assert stat.S_IMODE(path.stat().st_mode) == mode
    server.close()
    assert not path.exists()


def test_state_belongs_to_the_socket_and_a_killed_servers_socket_is_reused(serve, path):
    server = serve("--rate", "1/hour", "--http", f"unix:{path},127.0.0.1:0")
    assert UnixClient(path).post("/v1/check?key=a").status == 200
    for stop in server.close, server.kill:
        stop()
        server.start()
        assert UnixClient(path).post("/v1/check?key=a").status == 429


def test_what_cannot_be_listened_on_is_refused_and_left_alone(serve, path):
    serve("--rate", "1/s", "--http", f"unix:{path},127.0.0.1:0")
    file = path.with_name("file")
    file.write_text("mine")
    for flags, cause in [(["--http", f"unix:{path}"], "in use"),
                         (["--http", f"unix:{file}"], "in use"),
                         (["--http", f"unix:{path}/a/b"], "Not a directory"),
                         (["--http", f"unix:{path}{'x' * 200}"], "too long"),
                         (["--http", "unix:"], "unix:PATH"), (["--socket-mode", "rw"], "0660")]:
        result = ratewell("serve", "--state-dir", "none", *flags)
        assert result.returncode == 2 and cause in result.stderr, result.stderr
    assert file.read_text() == "mine"
    assert UnixClient(path).post("/v1/check").status == 200
