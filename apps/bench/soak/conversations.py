"""The fixed set of questions, each with the answer of an undisturbed server."""

from collections.abc import Sequence
from dataclasses import dataclass

from .apis import Json, Question
from .client import Manner, ask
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
class Exchange:
    question: Question
    reference: Answer


class Library:
    def __init__(self, port: int) -> None:
        self.port = port
        self.tasks = [self.converse(AGENT, task, 10) for task in TASKS]
        self.chats = [self.converse(ASSISTANT, chat, 12, seed) for seed, chat in enumerate(CHATS)]
        self.one_shots = [self.one(f"Describe {topic}.", 8) for topic in TOPICS]
        self.forms = [
            self.one(f"Name a city in {country}, as JSON.", 32, seed, CITY)
            for country, seed in (("Peru", None), ("Japan", 7))
        ]
        #: Long enough to be under way when a fault comes, or a client hangs up.
        self.stories = [
            self.one(f"Tell a long story about {topic}.", 32, seed or None)
            for seed, topic in enumerate(TOPICS[:3])
        ]
        #: For each task, the sub-agents that fork from its first reply.
        self.forks = [
            [
                self.exchange(Question(AGENT, (*first.question.turns, first.reference.text, subtask), 8))
                for subtask in SUBTASKS
            ]
            for first, *_ in self.tasks
        ]

    def exchange(self, question: Question) -> Exchange:
        return Exchange(question, ask(self.port, question, Manner()))

    def one(
        self, text: str, max_tokens: int, seed: int | None = None, schema: Json | None = None
    ) -> Exchange:
        return self.exchange(Question(ASSISTANT, (text,), max_tokens, seed, schema))

    def converse(
        self, system: str, texts: Sequence[str], max_tokens: int, seed: int | None = None
    ) -> list[Exchange]:
        exchanges: list[Exchange] = []
        past: tuple[str, ...] = ()
        for text in texts:
            exchanges.append(self.exchange(Question(system, (*past, text), max_tokens, seed)))
            past += (text, exchanges[-1].reference.text)
        return exchanges
