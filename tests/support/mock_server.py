"""Requests and responses for mocks of a model server."""

import json

from sif.models.interfaces import GenerationRequest, Message

TEMPLATE = "<s>{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"
CHAT = (Message("system", "Be brief."), Message("user", "cooking at home"))
REQUESTS = [GenerationRequest(f"prompt {seed}", seed) for seed in range(8)]


def make_stream_response(*chunks, finish="stop", chat=False):
    choices = [{"delta": {"content": chunk}} if chat else {"text": chunk} for chunk in chunks]
    choices[-1]["finish_reason"] = finish
    events = "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices)
    return 200, {"Content-Type": "text/event-stream"}, events.encode()


def make_error_response(status, message="no"):
    return status, {"Retry-After": "0.001"}, {"error": {"message": message}}
