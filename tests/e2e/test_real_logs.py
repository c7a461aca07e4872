"""Replays what the real servers log."""

import json
import os
import time

import pytest
from harness import Client, Process, accepts, eventually, free_port, replay_summary

CLIENT, TARGET, AGENT = "127.0.0.2", '/a"b?q=x%20y', 'say "hi" \\ ok'
NGINX_OWN = """log_format own '$host $upstream_addr [$time_iso8601] $remote_addr '
                              '"$request_method $request_uri" $request_time "$http_user_agent"';"""
NGINX_JSON = """log_format own escape=json '{"msec":$msec,"remote_addr":"$remote_addr",'
    '"request":"$request","status":$status,"http_user_agent":"$http_user_agent"}';"""
APACHE_COMBINED = (r'LogFormat "%v:%p %h %l %u %t \"%r\" %>s %O \"%{Referer}i\" '
                   r'\"%{User-Agent}i\"" own')
APACHE_OWN = r'LogFormat "%{%F %T}t.%{usec_frac}t%{ %z}t %D %a %m %U%q \"%{User-Agent}i\"" own'


def nginx(config, port, log, directive):
    temporary = "".join(f"{kind}_temp_path .;"
                        for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    config.write_text(f"""
        daemon off; master_process off; pid pid; events {{}}
        http {{
            {temporary} {directive}
            access_log {log} {"own" if directive else "combined"};
            server {{ listen 127.0.0.1:{port}; return 204; }}
        }}""")
    return ["/usr/sbin/nginx", "-p", ".", "-e", "stderr", "-c", config]


def apache(config, port, log, directive):
    config.write_text(f"""
        LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
        LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
        ServerName site.test
        Listen 127.0.0.1:{port}
        PidFile pid
        ErrorLog error.log
        {directive}
        CustomLog {log} own""")
    return ["/usr/sbin/apache2", "-X", "-d", ".", "-f", config]


def haproxy(config, port, _log, directive):
    config.write_text(f"""
        frontend site
            bind 127.0.0.1:{port}
            mode http
            timeout client 5s
            log stdout format {directive} local0
            option httplog
            capture request header User-Agent len 99
            http-request return status 204\n""")
    return ["/usr/sbin/haproxy", "-db", "-f", config]


def caddy(config, port, log, directive):
    encoder, time_format = directive.split()
    config.write_text(f"""{{
            admin off
        }}
        http://:{port} {{
            bind 127.0.0.1
            log {{
                output file {log}
                format {encoder} {{
                    time_format {time_format}
                }}
            }}
        }}""")
    return ["caddy", "run", "--adapter", "caddyfile", "--config", config]


def envoy(config, port, log, _directive):
    types = "type.googleapis.com/envoy.extensions"
    manager = {
        "@type": f"{types}.filters.network.http_connection_manager.v3.HttpConnectionManager",
        "stat_prefix": "site", "use_remote_address": True, "route_config": {},
        "http_filters": [{"name": "router", "typed_config": {
            "@type": f"{types}.filters.http.router.v3.Router"}}],
        "access_log": [{"name": "file", "typed_config": {
            "@type": f"{types}.access_loggers.file.v3.FileAccessLog", "path": str(log)}}]}
    config.write_text(json.dumps({"static_resources": {"listeners": [{
        "address": {"socket_address": {"address": "127.0.0.1", "port_value": port}},
        "filter_chains": [{"filters": [{"name": "http", "typed_config": manager}]}]}]}}))
    return [os.environ["ENVOY"], "--config-path", config, "--concurrency", 1,
            "--disable-hot-restart", "--file-flush-interval-msec", 20]


@pytest.mark.parametrize("server, directive, name", [
    (nginx, "", "common or combined"),
    (nginx, NGINX_JSON, "nginx's JSON"),
    (nginx, NGINX_OWN, "--format"),
    (apache, APACHE_COMBINED, "common or combined, after a virtual host"),
    (apache, APACHE_OWN, "--format"),
    (haproxy, "raw", "HAProxy"),
    (haproxy, "rfc3164", "HAProxy, in syslog"),
    (haproxy, "rfc5424", "HAProxy, in syslog"),
    (caddy, "console wall_milli", "Caddy's console"),
    (caddy, "json iso8601", "Caddy's JSON"),
    pytest.param(envoy, "", "Envoy", marks=pytest.mark.skipif(
        "ENVOY" not in os.environ, reason="make test-interop installs Envoy")),
], ids=lambda value: value[:12] if isinstance(value, str) else None)
def test_a_servers_own_log_gives_the_request(launch, write, tmp_path, server, directive, name):
    port, log = free_port(), tmp_path / "access.log"
    homes = {each: str(tmp_path) for each in ["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"]}
    running = launch(Process, server(tmp_path / "config.json", port, log, directive),
                     {**homes, "TZ": "UTC" if server is haproxy else "Asia/Kolkata"})
    running.wait_until(lambda: accepts(port))
    sent_at = time.time()
    Client(port, CLIENT).request("POST", TARGET, None, {"User-Agent": AGENT})
    log = running.folder / "log" if server is haproxy else log
    line = eventually(lambda: log.exists() and [
        each for each in log.read_text().splitlines(True) if "POST" in each and "\n" in each])[0]

    wanted = {"ip": CLIENT, "method": "POST", "path": '/a"b', "query.q": "x y"}
    if server is not haproxy:
        wanted["header.user-agent"] = AGENT
    rules = {"limits": [{"name": each, "per": each, "rate": "0/s"} for each in wanted]}
    flags = ["--format", directive] if name == "--format" else []
    summary = replay_summary("--rules", write(json.dumps(rules)), *flags, write(line, "line"))
    assert [limit["denied_most"][0]["subject"] for limit in summary["limits"]] == [
        f"{each}={value}" for each, value in wanted.items()]
    assert summary["lines"]["formats"] == {name: 1}
    earliest, latest = (time.strftime("%FT%TZ", time.gmtime(each))
                        for each in (sent_at - 1, time.time() + 1))
    assert earliest <= summary["from"] <= latest
