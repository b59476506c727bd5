"""An MCP server on standard input and output, with one tool that gives a text and a screenshot."""

import json
import sys

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
TOOL = {"name": "count_birds", "description": "Counts the birds.", "inputSchema": {"type": "object"}}
COUNT = [{"type": "text", "text": "17 herons"}, {"type": "image", "mimeType": "image/png", "data": PIXEL}]


def result_of(request):
    if request["method"] == "initialize":
        version = request["params"]["protocolVersion"]
        info = {"name": "birds", "version": "1"}
        return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
    return {"tools/list": {"tools": [TOOL]}, "tools/call": {"content": COUNT}}.get(request["method"], {})


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(
                json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result_of(request)}), flush=True
            )
