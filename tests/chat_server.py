"""An OpenAI-compatible server on loopback, whose model knows the toy names and whose faults a test can script."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.helpers import NAMES

KNOWN = {name: kind for kind, names in NAMES.items() for name in names} | {"New York": "LOC", "Tom Lind": "PER"}


def completion(content, finish_reason="stop", refusal=None, usage=True):
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": content, "refusal": refusal},
    }
    return 200, {"choices": [choice]} | ({"usage": {"prompt_tokens": 100, "completion_tokens": 10}} if usage else {})


def entities(*pairs):
    return json.dumps({"entities": [{"text": text, "type": kind} for text, kind in pairs]})


def error(status, message, headers=None, **more):
    return status, {"error": {"message": message, **more}}, headers or {}


class ChatServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.options = {"base_url": self.url, "model": "toy"}
        self.flags = [f"--set=llm.{name}={value}" for name, value in self.options.items()]
        self.key, self.models = None, ["toy", "other"]
        self.script = lambda text, body: None  # returns a response, or None for the right answer
        self.requests = []  # each with its time of arrival; without the greeting that checks the server
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def texts(self):
        return [body["messages"][-1]["content"].removeprefix("Text:\n") for body in self.requests]

    def respond(self, body, key):
        if self.key and key != f"Bearer {self.key}":
            return error(401, f"Incorrect API key provided: {key}")
        if len(self.models) > 1 and body["model"] not in self.models:
            return error(404, f"The model {body['model']} does not exist")
        if len(body["messages"]) == 1:
            return completion("Hello")
        self.requests.append(body | {"at": time.monotonic()})
        text = body["messages"][-1]["content"].removeprefix("Text:\n")
        found = re.findall(rf"\b(?:{'|'.join(KNOWN)})\b", text)
        return self.script(text, body) or completion(entities(*((name, KNOWN[name]) for name in found)))

    def handle_error(self, request, client_address):
        """A killed client leaves broken pipes."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, {"object": "list", "data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.reply(*self.server.respond(body, self.headers["Authorization"]))

    def reply(self, status, content, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *arguments):
        pass
