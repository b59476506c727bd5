"""The fixed set of questions, each with the answer of an undisturbed server."""

from collections.abc import Sequence
from dataclasses import dataclass

from tools.bench.client import Client, Json

from .apis import Question, RequestOptions, ask
from .records import Answer

AGENT = (
    "You are a coding agent in a large repository. Read a file before you edit it, run the tests after each "
    "change, and say in one sentence what you will do next. Never delete a test to make the build pass."
)
ASSISTANT = "You are a helpful assistant."
TASKS = (
    (
        "Find out why test_parse fails.",
        "parse.py has: return int(text.split(',')[1])",
        "The test says: IndexError: list index out of range",
        "All 14 tests pass now. Sum up.",
    ),
    (
        "Add a --verbose flag to the tool.",
        "main.py has: parser = argparse.ArgumentParser()",
        "The linter says: line 12 is too long",
    ),
)
SUBTASKS = ("Search the docs.", "Read the last commit.", "List the callers.")
CHATS = (
    ("What should I cook tonight?", "I have no oven.", "And for dessert?"),
    ("Comment dit-on « árbol » en japonais ?", "Écris-le en kanji : 木"),
)
TOPICS = ("a lighthouse", "the Moon", "a slow train", "bees", "an old map", "winter")
CITY = {
    "type": "object",
    "properties": {"city": {"type": "string", "maxLength": 16}, "size": {"enum": ["small", "large"]}},
    "required": ["city", "size"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Turn:
    question: Question
    reference: Answer


class Conversations:
    """Asks the reference server every question once, and keeps its answers."""

    def __init__(self, server: Client) -> None:
        self.server = server
        self.tasks = [self.record_chat(AGENT, task, 10) for task in TASKS]
        self.chats = [self.record_chat(ASSISTANT, chat, 12, seed) for seed, chat in enumerate(CHATS)]
        self.single_turns = [self.record_single(f"Describe {topic}.", 8) for topic in TOPICS]
        self.json_turns = [
            self.record_single(f"Name a city in {country}, as JSON.", 32, seed, CITY)
            for country, seed in (("Peru", None), ("Japan", 7))
        ]
        #: Long enough to be under way when a fault comes, or a client hangs up.
        self.stories = [
            self.record_single(f"Tell a long story about {topic}.", 32, seed or None)
            for seed, topic in enumerate(TOPICS[:3])
        ]
        #: For each task, the sub-agents that fork from its first reply.
        self.forks = [
            [
                self.record(Question(AGENT, (*first.question.turns, first.reference.text, subtask), 8))
                for subtask in SUBTASKS
            ]
            for first, *_ in self.tasks
        ]

    def record(self, question: Question) -> Turn:
        return Turn(question, ask(self.server, question, RequestOptions()))

    def record_single(
        self, text: str, max_tokens: int, seed: int | None = None, schema: Json | None = None
    ) -> Turn:
        return self.record(Question(ASSISTANT, (text,), max_tokens, seed, schema))

    def record_chat(
        self, system: str, texts: Sequence[str], max_tokens: int, seed: int | None = None
    ) -> list[Turn]:
        turns: list[Turn] = []
        past: tuple[str, ...] = ()
        for text in texts:
            turns.append(self.record(Question(system, (*past, text), max_tokens, seed)))
            past += (text, turns[-1].reference.text)
        return turns
