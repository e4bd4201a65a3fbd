"""A token endpoint with TLS on loopback. Arguments: PORT KEY_AND_CERTIFICATE SECONDS_OF_DELAY ANSWER"""

import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

port, identity, delay, answer = sys.argv[1:]


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(float(delay))
        self.send_response(200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer.encode())


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(identity)
server = HTTPServer(("127.0.0.1", int(port)), Endpoint)
server.socket = tls.wrap_socket(server.socket, server_side=True)
print("listening", flush=True)
server.serve_forever()
