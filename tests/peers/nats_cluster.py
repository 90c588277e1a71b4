"""Real NATS servers on loopback, and just enough of a client to look at them and meddle."""

import json
import socket
import subprocess

from conftest import free_port, is_listening, wait_until


class Client:
    def __init__(self, port, **login):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=2)
        self.lines = self.socket.makefile("rb")
        self.inbox = f"callseal-inbox.{login.get('user', 'test')}.answer"
        self.socket.sendall(f"CONNECT {json.dumps({'verbose': False, 'headers': True, **login})}\r\n".encode())
        self.socket.sendall(f"SUB {self.inbox} 1\r\n".encode())

    def ask(self, subject, payload=b"", headers=""):
        """The answer as JSON, or the server's complaint."""
        payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        head = f"NATS/1.0\r\n{headers}\r\n".encode()
        sizes = f"{len(head)} {len(head) + len(payload)}"
        self.socket.sendall(f"HPUB {subject} {self.inbox} {sizes}\r\n".encode() + head + payload + b"\r\n")
        for line in self.lines:
            if line.startswith(b"-ERR"):
                return line.decode()
            if line.startswith(b"MSG"):
                return json.loads(self.lines.read(int(line.split()[-1])))


class Cluster:
    def __init__(self, scratch, size=1, settings=""):
        self.scratch, self.ports, self.servers = scratch, [free_port() for _ in range(size)], {}
        routes = [f"127.0.0.1:{free_port()}" for _ in range(size)]
        for node, port in enumerate(self.ports):
            peers = ", ".join(f"nats://{route}" for route in routes)
            (scratch.root / f"n{node}.conf").write_text(
                f'server_name: n{node}\nlisten: 127.0.0.1:{port}\njetstream {{ store_dir: "n{node}" }}\n{settings}\n'
                + f"cluster {{ name: c, listen: {routes[node]}, routes: [{peers}] }}" * (size > 1)
            )
            self.start(node)
        self.url = ",".join(f"nats://127.0.0.1:{port}" for port in self.ports)

    def start(self, node):
        self.servers[node] = self.scratch.start("nats-server", "-c", f"n{node}.conf", stderr=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.ports[node]))

    def kill(self, node):
        self.servers[node].kill()
        self.servers.pop(node).wait()

    def ask(self, subject, payload=b"", headers=""):
        return Client(self.ports[next(iter(self.servers))]).ask(subject, payload, headers)

    def info(self, stream="CALLSEAL"):
        def answer():
            try:
                info = self.ask(f"$JS.API.STREAM.INFO.{stream}")
            except TimeoutError:
                return None
            return "state" in info and info.get("cluster", {"leader": "alone"}).get("leader") and info

        return wait_until(answer)
