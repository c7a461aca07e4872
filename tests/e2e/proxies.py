"""The real proxies, on the configurations in deploy/, with only their addresses changed."""

import http.server
import os
import threading
import time

from harness import ROOT, Client, Process, accepts, eventually, free_port

# Loopback has addresses to spare. The first is the proxy's own.
ALICE, BOB, BALANCER = "127.0.0.2", "127.0.0.3", "127.0.0.9"


class Backend(http.server.ThreadingHTTPServer):
    """Answers 200, and notes when each request came."""

    def __init__(self, _folder):
        arrivals = self.arrivals = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                arrivals.append(time.monotonic())
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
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
    """Trusts BALANCER, as its configuration's comments say to."""

    def __init__(self, folder, ratewell, backend_port, edits=()):
        self.port, self.backend = free_port(), f"127.0.0.1:{backend_port}"
        self.files = folder.with_suffix(".files")
        self.files.mkdir()
        edits = [
            *edits, ("127.0.0.1:8080", f"127.0.0.1:{ratewell.port}"),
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

    def configure(self):
        self.write("index.html", "home")
        self.write("passwords", "ann:{PLAIN}sesame\n")
        (self.files / "snippets").symlink_to(".")
        temporary = "".join(f"{kind}_temp_path {self.files}/{kind};"
                            for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
        return ["/usr/sbin/nginx", "-e", "stderr", "-c", self.write("nginx.conf", f"""
            daemon off; master_process off; pid {self.files}/pid; events {{}}
            http {{
                access_log {self.files}/access.log; client_max_body_size 8m; {temporary}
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
                }}
            }}""")]


class Caddy(Proxy):
    deploy_folder, status_without_ratewell = "caddy", 502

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
    deploy_folder, status_without_ratewell = "traefik", 500

    def __init__(self, *arguments):
        super().__init__(*arguments)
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
        return [os.environ["TRAEFIK"], f"--providers.file.directory={self.files}",
                f"--entryPoints.web.address=127.0.0.1:{self.port}",
                f"--entryPoints.web.forwardedHeaders.trustedIPs={BALANCER}",
                f"--accessLog.filePath={self.files}/access.log", "--accessLog.format=json",
                "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false"]


class EnvoyAuthz(Proxy):
    deploy_folder, status_without_ratewell, config = "envoy", 503, "ext-authz.yaml"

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
