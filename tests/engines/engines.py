"""The model with a tool-calling template that the tests give the real engines."""

import json
from pathlib import Path

TEMPLATE = Path(__file__).parent / "tools.jinja"
VLLM_TOOL_FLAGS = ("--enable-auto-tool-choice", "--tool-call-parser", "hermes")


def write_tools_model(real_model, folder):
    """The real model, with a template that knows tools in place of its own."""
    for file in real_model.iterdir():
        if file.name != "tokenizer_config.json":
            (folder / file.name).symlink_to(file)
    config = json.loads((real_model / "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").write_text(
        json.dumps(config | {"chat_template": TEMPLATE.read_text()})
    )
    return folder
