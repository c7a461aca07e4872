"""The manual's page for those on call, run as it stands."""

import os
import re
import subprocess

from harness import PROGRAM, ROOT, environment

PAGE = (ROOT / "docs/on-call.md").read_text()


def test_its_commands_do_what_it_says(serve, write, tmp_path):
    server = serve("--rules", write(re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1]))
    write(re.search(r"```json\n(.*?)```", PAGE, re.S)[1], "cases.jsonl")
    url = f"http://127.0.0.1:{server.port}"
    login = "/v1/check?path=/login&user=alice"
    assert [server.post(login).status for _ in range(6)] == [200] * 5 + [429]

    steps = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", PAGE, re.M)
    for command, output in steps:
        result = subprocess.run(
            command.replace("http://127.0.0.1:8080", url), shell=True, cwd=tmp_path, text=True,
            capture_output=True, env=environment({
                "RATEWELL_URL": url, "PATH": f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"}))
        assert result.returncode == 0, command + result.stderr
        assert result.stdout.startswith(output.partition(",")[0])

    assert server.post(login).status == 200
    assert server.post("/v1/check?ip=203.0.113.9").json["reason"] == "blocked"
    assert server.post("/v1/check?customer=acme").json["skipped"][0]["reason"] == "exempt"
