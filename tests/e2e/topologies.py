"""Redis as people run it, and a relay that spoils the network in between."""

import contextlib
import itertools
import json
import os
import socket
import threading
import time

from harness import Process, Redis, accepts, eventually, free_port

FAST_REPLICATION = ["--repl-diskless-sync-delay", "0"]


def in_sync(replica):
    return replica.client.info("replication").get("master_link_status") == "up"


def is_primary(server):
    return server.client.info("replication")["role"] == "master"


class Cluster:
    """Primaries that split the slots evenly, with a replica each if asked."""

    def __init__(self, launch, primaries=3, replicas=False, options=(), **login):
        def start():
            return launch(Redis, "--cluster-enabled", "yes", "--cluster-node-timeout", "1500",
                          "--cluster-require-full-coverage", "no",
                          "--cluster-allow-replica-migration", "no", *FAST_REPLICATION, *options,
                          **login)

        self.primaries = [start() for _ in range(primaries)]
        self.replicas = [start() for _ in range(primaries if replicas else 0)]
        self.nodes = self.primaries + self.replicas
        self.url = self.primaries[0].url
        for epoch, node in enumerate(self.nodes, 1):
            node.id = node.call("CLUSTER", "MYID").decode()
            node.call("CLUSTER", "SET-CONFIG-EPOCH", epoch)
        for index, node in enumerate(self.primaries):
            node.call("CLUSTER", "ADDSLOTS",
                      *range(16384 * index // primaries, 16384 * (index + 1) // primaries))
        for node, other in itertools.combinations(self.nodes, 2):
            node.call("CLUSTER", "MEET", "127.0.0.1", other.port)
        self.wait_until_all_know(masters=len(self.nodes))
        for replica, primary in zip(self.replicas, self.primaries):
            replica.call("CLUSTER", "REPLICATE", primary.id)
        self.wait_until_all_know(masters=primaries)
        eventually(lambda: all(map(in_sync, self.replicas)))

    def wait_until_all_know(self, masters):
        def settled(node):
            state, peers = node.call("CLUSTER", "INFO"), node.call("CLUSTER", "NODES")
            return (b"cluster_state:ok" in state and b"slots_ok:16384" in state
                    and b"handshake" not in peers and peers.count(b"master") == masters
                    and peers.count(b"\n") == len(self.nodes))
        eventually(lambda: all(map(settled, self.nodes)))

    def move_slot(self, slot, source, target, pause):
        """Moves one key at a time, so that requests meet every state in between."""
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
        while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 1):
            time.sleep(pause)
            source.call("MIGRATE", "127.0.0.1", target.port, keys[0], 0, 5000)
        time.sleep(pause)
        for node in [target, *(node for node in self.primaries if node is not target)]:
            node.call("CLUSTER", "SETSLOT", slot, "NODE", target.id)


class Sentinel(Redis):
    def __init__(self, folder, primary, password, primary_password):
        config = folder.with_suffix(".conf")
        config.write_text(f"""
            sentinel monitor main 127.0.0.1 {primary.port} 1
            sentinel auth-pass main {primary_password}
            sentinel down-after-milliseconds main 1000
            sentinel failover-timeout main 3000
            requirepass {password}""")
        super().__init__(folder, config=[config, "--sentinel"], password=password)

    def primary_port(self):
        return int(self.call("SENTINEL", "get-master-addr-by-name", "main")[1])

    def knows_a_replica(self):
        return any(b"ok" in fields for fields in self.call("SENTINEL", "replicas", "main"))


class Relay:
    """Passes TCP on to a port. It can hold, delay or lose what comes back."""

    def __init__(self, _folder, port):
        self.target_port, self.delay, self.loses_next_reply = port, 0, False
        self.replies_flow = threading.Event()
        self.replies_flow.set()
        # What a reply to lose holds. By default it is a script's.
        self.reply_mark = b"ran:"
        self.sent, self.connections = b"", 0
        self.rewrite = lambda reply: reply
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                self.connections += 1
                server = socket.create_connection(("127.0.0.1", self.target_port))
                for ends in [(client, server, False), (server, client, True)]:
                    threading.Thread(target=self.pump, args=ends, daemon=True).start()

    def pump(self, source, sink, carries_replies):
        with contextlib.suppress(OSError), source:
            while data := source.recv(1 << 16):
                if not carries_replies:
                    self.sent += data
                elif self.loses_next_reply and self.reply_mark in data:
                    self.loses_next_reply = False
                    break
                else:
                    self.replies_flow.wait()
                    time.sleep(self.delay)
                    data = self.rewrite(data)
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.replies_flow.set()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class ShardingProxy(Process):
    """Spreads keys over some Redis servers, by the whole key unless it is told to use hash tags."""

    def __init__(self, folder, shards, by_tag=False):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        config = folder.with_suffix(".yaml")
        config.write_text(self.configuration(shards, by_tag))
        super().__init__(folder, self.command_for(config))
        self.wait_until(lambda: accepts(self.port))


class Twemproxy(ShardingProxy):
    def configuration(self, shards, by_tag):
        servers = "".join(f"    - 127.0.0.1:{shard.port}:1\n" for shard in shards)
        tag = '  hash_tag: "{}"\n' if by_tag else ""
        return (f"pool:\n  listen: 127.0.0.1:{self.port}\n  redis: true\n  hash: murmur\n{tag}"
                f"  servers:\n{servers}")

    def command_for(self, config):
        return ["/usr/sbin/nutcracker", "-c", config, "-a", "127.0.0.1", "-s", free_port()]


class EnvoyRedisProxy(ShardingProxy):
    def configuration(self, shards, by_tag):
        def address(port):
            return {"address": {"socket_address": {"address": "127.0.0.1", "port_value": port}}}

        proxy = {"@type": "type.googleapis.com/envoy.extensions.filters.network.redis_proxy.v3"
                          ".RedisProxy", "stat_prefix": "redis",
                 "settings": {"op_timeout": "30s", "enable_hashtagging": by_tag},
                 "prefix_routes": {"catch_all_route": {"cluster": "shards"}}}
        return json.dumps({"static_resources": {
            "listeners": [{**address(self.port), "filter_chains": [
                {"filters": [{"name": "redis", "typed_config": proxy}]}]}],
            "clusters": [{"name": "shards", "lb_policy": "MAGLEV", "load_assignment": {
                "cluster_name": "shards", "endpoints": [
                    {"lb_endpoints": [{"endpoint": address(shard.port)} for shard in shards]}]}}]}})

    def command_for(self, config):
        return [os.environ["ENVOY"], "--config-path", config, "--concurrency", 1,
                "--disable-hot-restart"]
