"""A model server on 127.0.0.1, whose behaviour is a Python function.

def test_something(serve):
    server = serve(lambda body: "Answer: B")
    toml = server.entry("models", "m")
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = object()  # close the connection without a reply


@dataclass
class Http:
    """An exact HTTP reply. A body that is not a string is sent as JSON."""

    status: int = 200
    body: object = field(default_factory=lambda: {"error": {"message": "planted fault"}})
    headers: dict = field(default_factory=dict)


def completion(message):
    """An OpenAI-style reply from text, or from a message that may also hold `finish_reason` and `usage`."""
    message = {"content": message} if isinstance(message, str) else dict(message)
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15, **message.pop("usage", {})}
    finish_reason = message.pop("finish_reason", "stop")
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", **message}}
    return {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}


def prompt_of(body):
    return "\n".join(str(message["content"]) for message in body["messages"])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.headers.append(self.headers)
        reply = self.server.behave(body)
        if reply is DROP:
            self.close_connection = True
            return
        if not isinstance(reply, Http):
            reply = Http(body=completion(reply))
        is_page = isinstance(reply.body, str)
        content = (reply.body if is_page else json.dumps(reply.body)).encode()
        headers = {"Content-Type": "text/html" if is_page else "application/json", "Content-Length": len(content)}
        try:
            self.send_response(reply.status)
            for name, value in {**headers, **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)
        except ConnectionError:  # the client timed out or was stopped
            self.close_connection = True

    def log_message(self, *_):
        pass


class Loopback(ThreadingHTTPServer):
    """`behave` takes a request's body, and gives text, a message, an `Http` or `DROP`."""

    request_queue_size = 256

    def __init__(self, behave):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behave = behave
        self.requests = []
        self.headers = []
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def entry(self, table, name, more="", model="hosted_vllm/m"):
        """This server as one of the [[models]] or [[judges]] of a study.toml."""
        return f'\n[[{table}]]\nname = "{name}"\nmodel = "{model}"\napi_base = "{self.url}"\n{more}\n'

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
