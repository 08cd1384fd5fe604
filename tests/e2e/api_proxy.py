"""An operator whose calls pass through a proxy on loopback, which can delay its watches or kill it."""

import http.client
import json
import queue
import socket
import socketserver
import ssl
import subprocess
import threading
import time
import urllib.parse
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler


def operator_command(sandbox, **changed_flags):
    """The sandbox's own, on another port. A flag set to None is left out."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        changed_flags["listen"] = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = {"--" + name.replace("_", "-"): value for name, value in changed_flags.items()}
    command = json.loads((sandbox.folder / "run" / "operator.json").read_text())
    changed = [f"{flag}={value}" for flag, value in flags.items() if value is not None]
    return [word for word in command if word.split("=")[0] not in flags] + changed


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server.proxy
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        upstream = http.client.HTTPSConnection(proxy.api_server, context=proxy.tls)
        with closing(upstream), suppress(OSError, http.client.HTTPException):
            upstream.request(self.command, self.path, body, dict(self.headers))
            reply = upstream.getresponse()
            if self.command != "GET" and "/leases" not in self.path and "dryRun" not in self.path:
                proxy.writes.append((self.command, self.path, reply.status, body))
                proxy.after_write(*proxy.writes[-1])
            self.send_response(reply.status)
            self.send_header("Connection", "close")
            if "watch=true" in self.path:
                self.stream(reply, proxy.delays.get(self.path.split("?")[0], 0))
            else:
                content = reply.read()
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

    def stream(self, reply, delay):
        def read():
            # The last two are what a reply gives when it is closed under its reader.
            with suppress(OSError, http.client.HTTPException, ValueError, AttributeError):
                for line in reply:
                    lines.put((time.monotonic() + delay, line))
            lines.put(None)

        lines = queue.Queue()
        threading.Thread(target=read, daemon=True).start()
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for due, line in iter(lines.get, None):
            time.sleep(max(0, due - time.monotonic()))
            self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


class ProxiedOperator:
    """Runs in place of the sandbox's operator until the test ends."""

    def __init__(self, test, delays=None, **flags):
        self.sandbox = sandbox = test.sandbox
        self.delays = delays or {}
        self.writes = []
        self.after_write = lambda *write: None
        self.tls = ssl.create_default_context(cafile=sandbox.folder / "pki" / "ca.crt")

        server = Server(("127.0.0.1", 0), Relay)
        server.proxy = self
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = json.loads((sandbox.folder / "operator.kubeconfig").read_text())
        self.api_server = urllib.parse.urlsplit(config["clusters"][0]["cluster"]["server"]).netloc
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{server.server_address[1]}"}
        (sandbox.folder / "proxied.kubeconfig").write_text(json.dumps(config))
        self.command = operator_command(sandbox, kubeconfig=sandbox.folder / "proxied.kubeconfig", **flags)

        sandbox.command("stop", "operator")
        test.addCleanup(sandbox.command, "start", "operator")
        test.addCleanup(server.server_close)
        test.addCleanup(server.shutdown)
        test.addCleanup(self.kill)
        self.start()

    def start(self):
        with (self.sandbox.folder / "logs" / "operator.log").open("a") as log:
            self.process = subprocess.Popen(self.command, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()
        # Its successor need not wait out the lease.
        self.sandbox.kubectl("delete", "lease", "trimtab-operator", "-n", "trimtab-system", "--ignore-not-found")
