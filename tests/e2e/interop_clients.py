"""Clients that Debian lacks. scripts/test-interop installs them and runs this."""

import json
import subprocess

import pytest
from harness import PATIENCE, ROOT

NODE_CLIENTS = {
    "ioredis": """
        const client = new (require('ioredis'))(url);
        const send = (...words) => client.call(...words);""",
    "node-redis": """
        const client = await require('redis').createClient({url}).connect();
        const send = (...words) => client.sendCommand(words);""",
}


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


@pytest.mark.parametrize("login", ["", ":sesame@"])
@pytest.mark.parametrize("client", NODE_CLIENTS)
def test_a_node_client_connects_with_its_defaults(serve, redis, client, login):
    server = serve("--resp", "127.0.0.1:0", "--store", redis.url,
                   env={"RATEWELL_ADMIN_TOKEN": login.strip(":@")})
    replies = output_of("node", "-e", f"""(async url => {{
        {NODE_CLIENTS[client]}
        const replies = await Promise.all(
            Array.from({{length: 500}}, () => send('CL.THROTTLE', 'k', '99', '1', '3600')));
        console.log(JSON.stringify([...replies, await client.del('k')]));
        await client.quit();
    }})('redis://{login}127.0.0.1:{server.ports["redis"]}')""")
    assert replies[0] == [0, 100, 99, -1, 3600]
    assert [reply[0] for reply in replies[:-1]] == [0] * 100 + [1] * 400
    assert replies[-1] == 1


def test_grpcurl_gets_decisions_and_health(serve):
    server = serve("--envoy-config", ROOT / "examples/envoy", "--grpc", "127.0.0.1:0")

    def call(proto, method, request):
        return output_of("grpcurl", "-plaintext", "-import-path", ROOT / "src/server", "-proto",
                         proto, "-d", json.dumps(request), f"127.0.0.1:{server.ports['grpc']}",
                         method)

    request = {"domain": "edge", "hits_addend": 3,
               "descriptors": [{"entries": [{"key": "remote_address", "value": "203.0.113.7"}]}]}
    method = "envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"
    assert [call("envoy/ratelimit.proto", method, request)["overallCode"] for _ in range(2)] == [
        "OK", "OVER_LIMIT"]
    assert call("grpc/health.proto", "grpc.health.v1.Health/Check", {}) == {"status": "SERVING"}
