"""The real proxies, on the configurations in deploy/, with only their addresses changed."""

import http.server
import os
import re
import threading
import time

import yaml
from harness import ROOT, Client, Process, accepts, eventually, free_port

# Loopback has addresses to spare. The first is the proxy's own.
ALICE, BOB, BALANCER = "127.0.0.2", "127.0.0.3", "127.0.0.9"


class Backend(http.server.ThreadingHTTPServer):
    """Answers 200, and notes each request and when it came."""

    request_queue_size = 128

    def __init__(self, _folder):
        arrivals, requests = self.arrivals, self.requests = [], []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                arrivals.append(time.monotonic())
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                headers = sorted((name.lower(), value) for name, value in self.headers.items())
                requests.append((self.requestline, headers, body))
                self.send_response(200)
                self.send_header("Body-Bytes", len(body))
                self.send_header("Content-Length", 0)
                self.end_headers()

            do_POST = do_GET

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Proxy(Process):
    """Trusts BALANCER, as its configuration's comments say to.

    With no `second` server, nothing listens at the second address. `without_ratewell` has the edits
    that leave a plain proxy.
    """

    def __init__(self, folder, ratewell, backend_port, edits=(), second=None):
        self.port, self.backend = free_port(), f"127.0.0.1:{backend_port}"
        self.files = folder.with_suffix(".files")
        self.files.mkdir()
        self.own_port = free_port()
        others = second.ports if second else {"http": free_port(), "grpc": free_port()}
        edits = [
            *edits, ("127.0.0.1:8080", f"127.0.0.1:{ratewell.port}"),
            ("127.0.0.1:8680", f"127.0.0.1:{others['http']}"),
            ("127.0.0.1, port_value: 8680", f"127.0.0.1, port_value: {others['http']}"),
            ("127.0.0.1, port_value: 8681", f"127.0.0.1, port_value: {others.get('grpc')}"),
            ("127.0.0.1:8079", f"127.0.0.1:{self.own_port}"),
            ("bind :80 ", f"bind 127.0.0.1:{self.port} "), ("/etc/haproxy", str(self.files)),
            ("abns@ratewell", f"abns@ratewell-{self.port}"),
            ("ratewell-auth.default.svc.cluster.local:8080", f"127.0.0.1:{ratewell.port}"),
            ("127.0.0.1:3000", self.backend), ("listen 80;", f"listen 127.0.0.1:{self.port};"),
            ("#trusted_proxies 10.0.0.0/8", f"trusted_proxies {BALANCER}"),
            ("0.0.0.0, port_value: 10000}", f"127.0.0.1, port_value: {self.port}}}"),
            (" 3000}", f" {backend_port}}}"), (" 8080}", f" {ratewell.port}}}"),
            (" 8081}", f" {ratewell.ports.get('grpc')}}}")]
        for shipped in (ROOT / "deploy" / self.deploy_folder).iterdir():
            text = shipped.read_text()
            for old, new in edits:
                text = text.replace(old, new)
            (self.files / shipped.name).write_text(text)
        home = {name: str(folder) for name in ["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"]}
        super().__init__(folder, self.configure(), home)
        self.wait_until(lambda: accepts(self.port))

    def write(self, name, text):
        (self.files / name).write_text(text)
        return self.files / name

    def request(self, target="/", source=ALICE, method="GET", headers=None, body=None):
        return Client(self.port, source).request(method, target, body, headers)


class Nginx(Proxy):
    deploy_folder, status_without_ratewell = "nginx", 500
    without_ratewell = [("include snippets/ratewell.conf;", "")]

    def configure(self):
        self.write("index.html", "home")
        self.write("passwords", "ann:{PLAIN}sesame\n")
        (self.files / "snippets").symlink_to(".")
        return self.command_for(f"""
                add_header X-Site-Wide kept;
                include site.conf;
                server {{
                    listen 127.0.0.1:{self.port};
                    server_name in-place.test;
                    include snippets/ratewell.conf;
                    include snippets/ratewell-fields.conf;
                    root {self.files};
                    if (!-e $request_filename) {{ rewrite ^/(?!app|static|priv) /app/ last; }}
                    location /app/ {{ try_files $uri /static/; }}
                    location /static/ {{ alias {self.files}/; index index.html; }}
                    location /private {{ deny all; }}
                }}
                server {{
                    listen 127.0.0.1:{self.port};
                    server_name inner.test;
                    satisfy any; allow 10.0.0.0/8; deny all;
                    auth_basic inner; auth_basic_user_file passwords;
                }}""")

    def command_for(self, http_block):
        temporary = "".join(f"{kind}_temp_path {self.files}/{kind};"
                            for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
        return ["/usr/sbin/nginx", "-e", "stderr", "-c", self.write("nginx.conf", f"""
            daemon off; master_process off; pid {self.files}/pid; events {{}}
            http {{
                access_log {self.files}/access.log; client_max_body_size 8m; {temporary}
                {http_block}
            }}""")]


class IngressNginx(Nginx):
    """nginx, asking as ingress-nginx's template has it ask, with use-forwarded-headers on."""

    deploy_folder = "ingress-nginx"
    without_ratewell = [("nginx.ingress.kubernetes.io/auth-url", "unused")]

    def configure(self):
        _, ingress = yaml.safe_load_all((self.files / "ingress.yaml").read_text())
        url = ingress["metadata"]["annotations"].get("nginx.ingress.kubernetes.io/auth-url")
        snippets = yaml.safe_load((self.files / "controller.yaml").read_text())["data"]
        return self.command_for(f"""
            set_real_ip_from {BALANCER}; real_ip_header X-Forwarded-For; real_ip_recursive on;
            server {{
                listen 127.0.0.1:{self.port};
                {snippets["server-snippet"]}
                location = /_external-auth {{
                    internal;
                    proxy_pass_request_body off;
                    proxy_set_header Content-Length "";
                    proxy_set_header Host ratewell-auth;
                    proxy_set_header X-Original-URL $scheme://$http_host$request_uri;
                    proxy_set_header X-Original-Method $request_method;
                    proxy_set_header X-Real-IP $remote_addr;
                    proxy_set_header X-Forwarded-For $remote_addr;
                    proxy_set_header X-Auth-Request-Redirect $request_uri;
                    proxy_http_version 1.1;
                    set $target {url};
                    proxy_pass $target;
                }}
                location / {{
                    auth_request {"/_external-auth" if url else "off"};
                    {snippets["location-snippet"]}
                    proxy_set_header Host $http_host;
                    proxy_pass http://{self.backend};
                }}
                location /private {{
                    deny all;
                    {snippets["location-snippet"]}
                }}
            }}""")


class HAProxy(Proxy):
    deploy_folder, status_without_ratewell = "haproxy", 503
    without_ratewell = [("http-request ", "#")]

    def configure(self):
        return ["/usr/sbin/haproxy", "-db", "-f", self.files / "haproxy.cfg"]


class Caddy(Proxy):
    deploy_folder, status_without_ratewell = "caddy", 502
    without_ratewell = [("(ratewell) {", "(ratewell) {\n}\n(unused) {")]

    def configure(self):
        return ["caddy", "run", "--config", self.write("Caddyfile", f"""
            {{
                admin off
                auto_https off
            }}
            import ratewell.caddy
            :{self.port} {{
                bind 127.0.0.1
                log {{
                    output file {self.files}/access.log
                }}
                import ratewell
                rewrite /api/* /index.php
                handle /handled {{
                    respond 200
                }}
                reverse_proxy {self.backend}
            }}""")]


class Traefik(Proxy):
    deploy_folder, status_without_ratewell = "traefik", 502
    without_ratewell = [("[ratewell-forget-claims, ratewell-ask]", "[ratewell-retry]")]

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        # It listens before it has read its routes.
        eventually(lambda: self.request("/ready").status != 404)

    def configure(self):
        self.write("site.yaml", f"""
            http:
              routers:
                site: {{rule: "PathPrefix(`/`)", service: site, middlewares: [ratewell@file]}}
                ready: {{rule: "Path(`/ready`)", service: noop@internal, priority: 99}}
              services:
                site: {{loadBalancer: {{servers: [{{url: "http://{self.backend}"}}]}}}}""")
        own_flags = re.findall(r"# +(--entryPoints.*)", (self.files / "ratewell.yaml").read_text())
        return [os.environ["TRAEFIK"], f"--providers.file.directory={self.files}", *own_flags,
                f"--entryPoints.web.address=127.0.0.1:{self.port}",
                f"--entryPoints.web.forwardedHeaders.trustedIPs={BALANCER}",
                f"--accessLog.filePath={self.files}/access.log", "--accessLog.format=json",
                "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false"]


class EnvoyAuthz(Proxy):
    deploy_folder, status_without_ratewell, config = "envoy", 503, "ext-authz.yaml"
    without_ratewell = [
        (f"- name: envoy.filters.http.{name}\n",
         f"- name: envoy.filters.http.{name}\n{' ' * 20}disabled: true\n")
        for name in ["ext_authz", "ratelimit"]]

    def configure(self):
        return [os.environ["ENVOY"], "--config-path", self.files / self.config,
                "--concurrency", 1, "--disable-hot-restart"]


class EnvoyRateLimit(EnvoyAuthz):
    status_without_ratewell, config = 500, "rate-limit.yaml"


class Rechunker(Process):
    """nginx in front of Ratewell itself, under /limits/, sending its replies in chunks."""

    def __init__(self, folder, ratewell_port):
        self.port = free_port()
        temporary = "".join(f"{kind}_temp_path .;"
                            for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
        config = folder.with_suffix(".conf")
        config.write_text(f"""
            daemon off; master_process off; pid pid; events {{}}
            http {{
                access_log requests; client_body_buffer_size 1m; {temporary}
                server {{
                    listen 127.0.0.1:{self.port};
                    location /limits/ {{
                        proxy_pass http://127.0.0.1:{ratewell_port}/;
                        ssi on; ssi_types *;
                    }}
                }}
            }}""")
        super().__init__(folder, ["/usr/sbin/nginx", "-p", ".", "-e", "stderr", "-c", config])
        self.wait_until(lambda: accepts(self.port))

    def requests(self):
        return (self.folder / "requests").read_text().splitlines()
