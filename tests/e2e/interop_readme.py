"""Follows the README from top to bottom, with only its ports and folders changed."""

import contextlib
import os
import re
import signal
import subprocess

from harness import ROOT, accepts, environment, eventually, free_port
from installed import run

# The commands that go on running, with the ports that they listen on.
SERVERS = {"make run": "8080", "ratewell serve": "8080", "node app": "3000",
           "node site": "3001", "venv/bin/uvicorn": "8000"}


def pattern_of(shown):
    """Times that are not 0 depend on the pace."""
    return re.sub(r'(_ms":|Retry\\-After:\\ )[1-9]\d*', r"\1[1-9]\\d*", re.escape(shown))


def expect_output(output, shown):
    """Every line that is shown must come, in that order."""
    lines = iter(output.splitlines())
    for line in shown.splitlines():
        assert any(re.fullmatch(pattern_of(line), each) for each in lines), (line, output)


class Reader:
    def __init__(self, folder, ports, temporary):
        self.folder, self.ports, self.exports, self.running = folder, ports, "", {}
        self.env = {"RATEWELL_HTTP": f"127.0.0.1:{ports['8080']}",
                    "RATEWELL_URL": f"http://127.0.0.1:{ports['8080']}",
                    "XDG_STATE_HOME": str(folder / "state"), "TMPDIR": str(temporary)}

    def type(self, command):
        cwd = ROOT if command == "make run" else self.folder
        shell = ["bash", "-c", self.exports + command]
        ports = [self.ports[port] for start, port in SERVERS.items() if command.startswith(start)]
        if command.startswith("export"):
            self.exports += command + "\n"
        if not ports:
            return run(*shell, cwd=cwd, env=self.env)
        self.stop(ports[0])
        server = subprocess.Popen(shell, cwd=cwd, env=environment(self.env), start_new_session=True)
        self.running[ports[0]] = server
        while not accepts(ports[0]):
            with contextlib.suppress(subprocess.TimeoutExpired):
                raise AssertionError(f"{command} ended with {server.wait(0.1)}")

    def stop(self, port):
        if server := self.running.pop(port, None):
            os.killpg(server.pid, signal.SIGTERM)
            server.wait()
            eventually(lambda: not accepts(port))

    def close(self):
        for port in list(self.running):
            self.stop(port)


def test_the_readme_does_what_it_shows(redis, clone, launch, short_path):
    ports = {port: free_port() for port in SERVERS.values()}
    reader = launch(Reader, ports, short_path)
    reader.folder.mkdir()
    text = (ROOT / "README.md").read_text()
    text = re.sub("|".join(ports), lambda port: str(ports[port[0]]), text)
    for old, new in [("~/ratewell/clients", clone / "clients"), ("~/ratewell", ROOT),
                     ("~/.local", reader.folder), ("$HOME/.local", reader.folder),
                     ("redis://localhost", redis.url)]:
        text = text.replace(old, str(new))

    for language, block in re.findall(r"```(\w*)\n(.*?)```", text, re.S):
        if language == "sh":
            for command in block.splitlines():
                reader.type(command)
        elif language == "console":
            for exchange in re.split(r"^\$ ", block, flags=re.M)[1:]:
                command, shown = exchange.split("\n", 1)
                expect_output(reader.type(command), shown)
        else:
            (reader.folder / block.split()[1]).write_text(block)
    assert len(reader.running) == len(ports)


def test_every_link_in_the_manual_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, section in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if section else [""]
            assert section in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-")
                               for each in headings], (page, section)
