import jsonschema
from harness import Client, eventually

FORWARDED = {"X-Forwarded-For": "203.0.113.7", "X-Forwarded-Method": "GET", "X-Forwarded-Uri": "/",
             "X-Original-Method": "GET", "X-Original-URL": "https://site.test/"}
RULES = """limits:
  - {name: real, rate: 1/hour, per: ip}
  - {name: trial, rate: 0/hour, per: absent, on_missing: deny, shadow: true}
  - {name: slots, concurrent: 1, per: job}
  - {name: skipped, rate: 1/hour, per: absent}"""


def test_the_description_and_the_real_replies_agree(serve, write):
    local = serve("--rules", write(RULES))
    guarded = serve("--rules", write(RULES, "other.yaml"), env={"RATEWELL_ADMIN_TOKEN": "sesame"})
    document = local.get("/openapi.json").json
    seen = set()

    def resolved(node):
        return document["components"][node["$ref"].split("/")[2]][node["$ref"].split("/")[3]] \
            if "$ref" in node else node

    def validate(instance, schema):
        jsonschema.Draft202012Validator({**document, **schema}).validate(instance)

    def exchange(path, body=None, headers=None, server=local, method=None, query="", id=""):
        method = method or next(iter(document["paths"][path]))
        operation = document["paths"][path][method]
        target = path.format(path="a", id=id) + query
        reply = Client(server.port).request(method.upper(), target, body, headers)
        status = str(reply.status) if str(reply.status) in operation["responses"] else "default"
        seen.add((path, method, status))
        response = resolved(operation["responses"][status])
        sent = {name for name in reply.headers if name.startswith(("RateLimit", "Retry"))}
        assert sent <= set(response.get("headers", []))
        if "content" not in response:
            assert reply.body == b""
            return None
        media_type = reply.headers["Content-Type"].split(";")[0]
        content = reply.json if media_type.endswith("json") else reply.body.decode()
        validate(content, response["content"][media_type]["schema"])
        if reply.status == 200 and isinstance(body, dict) and path != "/json":
            described = resolved(operation["requestBody"])["content"]["application/json"]
            validate(body, described["schema"])
        return content

    for number, path in enumerate(document["paths"]):
        if path.startswith("/v1/auth/"):
            for headers in [{**FORWARDED, "X-Forwarded-For": f"192.0.2.{number}"}] * 2 + [{}]:
                exchange(path, headers=headers)
        elif path.startswith("/v1/overrides"):
            for method in document["paths"][path]:
                exchange(path, method=method, headers={"Origin": "https://example.com"})
                exchange(path, method=method, server=guarded)
                exchange(path, "x" * 70_000, method=method)
                exchange(path, method=method, query="?unknown=1")
        elif path == "/v1/batch":
            exchange(path, '{"key": "k", "rate": "1/s"}\n' * 2 + '{"unknown": 1}')
        elif path.startswith("/v1/"):
            for body in [{"attributes": {"ip": f"192.0.2.{number}", "n": 1}}] * 2 + [
                    {"key": "k", "rate": "1/s", "burst": 2, "algorithm": "gcra", "cost": 0},
                    {"unknown": 1}]:
                exchange(path, body)
            for cost in 1, 1, 2:
                exchange(path, {"attributes": {"job": number}, "cost": cost, "reservation": "id",
                                "ttl": "1h"})
            exchange(path, headers={"Origin": "https://example.com"})
            exchange(path, server=guarded)
        elif path == "/json":
            entries = [{"key": "ip", "value": "192.0.2.200"}]
            for body in [{"domain": "d", "descriptors": [{"entries": entries}]}] * 2 + [{"a": 1}]:
                exchange(path, body)
        exchange(path, "x" * 70_000 if path.startswith(("/v1/", "/json")) else None)

    exchange("/v1/overrides", '[{"action": "exempt", "limit": "skipped"}]')
    made = exchange("/v1/overrides", {"action": "block", "attributes": {"ip": "203.0.113.7"},
                                      "for": "1h", "note": "scraping"})
    assert exchange("/v1/check", {"attributes": {"ip": "203.0.113.7"}})["reason"] == "blocked"
    assert exchange("/v1/auth/caddy", headers=FORWARDED)["reason"] == "blocked"
    exchange("/v1/overrides", method="get", query="?count=1")
    exchange("/v1/overrides/{id}", id=made["id"])

    local.process.terminate()
    eventually(lambda: exchange("/healthcheck") == "stopping")
    assert exchange("/healthz")["status"] == "stopping"

    assert seen == {(path, method, status) for path, item in document["paths"].items()
                    for method, operation in item.items() for status in operation["responses"]}
