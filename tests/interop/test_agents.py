"""The real Claude Code, Codex and Gemini CLI, against a scripted model. `scripts/interop agents` runs this."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import NODE, ROOT

AGENTS = ROOT / "target/interop/agents/node_modules"


def claude_turn(request, command):
    is_done = '"tool_result"' in request
    block = (
        {"type": "text", "text": ""} if is_done else {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
    )
    delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{is_done}", "role": "assistant", "model": "m", "content": [], "usage": usage}
    return [
        ("message_start", {"message": message}),
        ("content_block_start", {"index": 0, "content_block": block}),
        ("content_block_delta", {"index": 0, "delta": {"type": "text_delta", "text": "done"} if is_done else delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": {"stop_reason": "end_turn" if is_done else "tool_use"}, "usage": usage}),
        ("message_stop", {}),
    ]


def codex_turn(request, command):
    item = {
        "type": "function_call",
        "call_id": "call_1",
        "name": "exec_command",
        "arguments": json.dumps({"cmd": command}),
    }
    if '"function_call_output"' in request:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}
    return [("response.output_item.done", {"item": item}), ("response.completed", {"response": {"id": "r"}})]


def with_model(turn, command, run):
    """Runs the agent with the model's address, and returns all that the model was told."""
    heard = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for name, data in turn(heard[-1], command):
                self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        run(f"http://127.0.0.1:{model.server_port}")
        model.shutdown()
    return "".join(heard)


def start(scratch, command, **variables):
    # None of callseal's variables: the installed hook must carry what it needs.
    environment = {"PATH": scratch.env["PATH"], "HOME": scratch.env["HOME"], **variables}
    return subprocess.check_output(
        command, env=environment, cwd=scratch.root / "project", stdin=subprocess.DEVNULL, text=True
    )


def claude(scratch, command):
    program = [AGENTS / "@anthropic-ai/claude-code-linux-x64/claude", "-p", "go", "--permission-mode", "default"]
    quiet = dict.fromkeys(["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY"], "1")

    def run(url):
        start(
            scratch, [*program, "--allowedTools", "Bash"], ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY="made-up", **quiet
        )

    return with_model(claude_turn, command, run)


def codex(scratch, command):
    def run(url):
        (scratch.root / "user/.codex/config.toml").write_text(
            'model = "mock"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false\nsandbox_mode = "workspace-write"\n'
            "analytics.enabled = false\nfeedback.enabled = false\nfeatures.plugins = false\n"
            f'[model_providers.mock]\nname = "mock"\nbase_url = "{url}/v1"\nenv_key = "MOCK_KEY"\nwire_api = "responses"\n'
        )
        flags = ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "go"]
        start(scratch, [NODE, AGENTS / "@openai/codex/bin/codex.js", *flags], MOCK_KEY="made-up")

    return with_model(codex_turn, command, run)


def gemini(scratch, command):
    path = scratch.root / "user/.gemini/settings.json"
    quiet = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
    }
    path.write_text(json.dumps(json.loads(path.read_text()) | quiet))
    with open(scratch.root / "turns", "w") as turns:
        for part in [{"functionCall": {"name": "run_shell_command", "args": {"command": command}}}, {"text": "done"}]:
            candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
            print(
                json.dumps({"method": "generateContentStream", "response": [{"candidates": [candidate]}]}), file=turns
            )
    flags = ["-m", "gemini-2.5-flash", "--fake-responses", turns.name, "--yolo", "-o", "stream-json", "-p", "go"]
    trusting = dict.fromkeys(["GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_CLI_NO_RELAUNCH"], "true")
    return start(
        scratch, [NODE, AGENTS / "@google/gemini-cli/bundle/gemini.js", *flags], GEMINI_API_KEY="made-up", **trusting
    )


# Codex does not tell its hooks how a command ended.
@pytest.mark.parametrize(
    ("agent", "ran"), [(claude, ["success", "failure"]), (codex, ["unknown"] * 2), (gemini, ["success", "failure"])]
)
def test_an_agent_is_recorded_and_obeys(scratch, agent, ran):
    project = scratch.root / "project"
    project.mkdir()
    scratch.policy(
        '[[rule]]\nid = "keep-out"\neffect = "deny"\nwrites = "**/denied"\n'
        '[[rule]]\nid = "check-first"\neffect = "ask"\nwrites = "**/asked"\n'
    )
    scratch.callseal("install", agent.__name__)
    agent(scratch, "touch allowed")
    agent(scratch, "echo failing; exit 3")
    assert "keep-out" in agent(scratch, "touch denied")
    assert [outcome for _, outcome in scratch.outcomes()] == ["success", *ran, "denied"]
    agent(scratch, "touch asked")
    assert scratch.outcomes()[-1][1] in ("denied", "unknown", None)
    assert "last recorded" in scratch.callseal("doctor").stdout
    scratch.callseal("verify")
    scratch.policy("broken")
    assert "uninstall" in agent(scratch, "touch unrecorded")
    assert [path.name for path in project.iterdir() if path.name[0] != "."] == ["allowed"]
