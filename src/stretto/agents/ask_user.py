"""How an agent puts a question to the user: as a command, or as the one tool of an MCP server.

    ask_user.py SOCKET CALL QUESTION...     ask_user.py SOCKET CALL --mcp

It reaches the driver through a socket, since the sandbox hides the store. It starts with every turn, so it
uses the standard library alone: the MCP SDK takes over a second to import.
"""

import json
import socket
import sys
from typing import Any

TOOL = {
    "name": "ask_person",  # Gemini CLI drops any tool named ask_user when it has no terminal
    "description": "Ask the person who started this work a question, and wait for the answer. "
    "They may be away for hours, so ask only when the goal cannot be reached without it.",
    "inputSchema": {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]},
}


def ask(address: str, call: str, question: str) -> dict[str, str]:
    """`answer`, or `error`."""
    with socket.socket(socket.AF_UNIX) as driver:
        driver.connect(address)
        driver.sendall(json.dumps([call, question]).encode() + b"\n")
        return dict(json.loads(driver.makefile("rb").readline() or '{"error": "The turn ended unanswered."}'))


def respond(address: str, call: str, method: str, params: Any) -> dict[str, Any]:
    if method == "initialize":
        server = {"name": "stretto", "version": "1"}
        return {
            "result": {
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": server,
            }
        }
    if method == "tools/call":
        reply = ask(address, call, str(params.get("arguments", {}).get("question", "")))
        return {"result": {"content": [{"type": "text", "text": "".join(reply.values())}], "isError": "error" in reply}}
    known: dict[str, Any] = {"tools/list": {"tools": [TOOL]}, "ping": {}}
    return {"result": known[method]} if method in known else {"error": {"code": -32601, "message": "Unknown method"}}


def main(address: str, call: str, *words: str) -> None:
    if words != ("--mcp",):
        reply = ask(address, call, " ".join(words))
        print(reply["answer"]) if "answer" in reply else sys.exit(reply["error"])
        return
    for request in map(json.loads, filter(bytes.strip, sys.stdin.buffer)):
        if "id" in request and "method" in request:
            response = respond(address, call, request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
