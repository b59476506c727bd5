"""The clients, which arrive at random times. No two have the same session or user."""

import http.client
import itertools
import random
import threading
from collections.abc import Callable, Mapping
from functools import partial

from tools.bench.client import CallFailed, Client

from .apis import PATHS, RequestOptions, ask
from .conversations import Conversations, Turn
from .records import Answer, Call, Run

#: Past this many, new clients are dropped, so that a slow machine builds no backlog.
MAX_CLIENTS = 16
#: A client takes one of the latest few salts, so blocks are made, are reused from every tier, and go stale.
CLIENTS_PER_SALT = 12
LIVE_SALTS = 6


class User:
    """A simulated client. Its methods are the kinds of traffic that it can send."""

    def __init__(self, traffic: "Traffic", number: int) -> None:
        self.traffic, self.conversations = traffic, traffic.conversations
        self.name = f"client-{number}"
        self.rng = random.Random(f"{traffic.seed} {number}")
        self.salt = str(number // CLIENTS_PER_SALT - self.rng.randrange(LIVE_SALTS))

    def prepare(
        self, kind: str, turn: Turn, headers: Mapping[str, str], hang_up_after: int | None = None
    ) -> Callable[[], None]:
        is_streamed = hang_up_after is not None or self.rng.random() < 0.6
        options = RequestOptions(
            self.rng.choice(list(PATHS)), is_streamed, self.name, self.salt, headers, hang_up_after
        )
        return partial(self.traffic.call, kind, turn, options)

    def pause(self, longest_s: float) -> None:
        self.traffic.stopping.wait(self.rng.uniform(0, longest_s))

    def agent(self) -> None:
        task = self.rng.randrange(len(self.conversations.tasks))
        headers = {"x-reprise-session": self.name, "x-reprise-class": "agent"}
        for number, turn in enumerate(self.conversations.tasks[task]):
            self.prepare("agent", turn, headers)()
            if number == 0 and self.rng.random() < 0.5:
                self.fan_out(self.conversations.forks[task])
            self.pause(self.traffic.mean_gap_s)

    def fan_out(self, forks: list[Turn]) -> None:
        children = []
        for number, turn in enumerate(forks):
            headers = {"x-reprise-session": f"{self.name}.{number}", "x-reprise-parent-session": self.name}
            children.append(self.traffic.spawn(self.prepare("sub-agent", turn, headers)))
        for child in children:
            child.join()

    def chat(self) -> None:
        """It names no session, so the gateway infers one."""
        for turn in self.rng.choice(self.conversations.chats):
            self.prepare("chat", turn, {"x-reprise-class": "interactive"})()
            self.pause(self.traffic.mean_gap_s)

    def batch(self) -> None:
        self.prepare(
            "batch", self.rng.choice(self.conversations.single_turns), {"x-reprise-class": "batch"}
        )()

    def json_schema(self) -> None:
        headers = {"x-dynamo-session-id": self.name, "x-dynamo-session-final": "true"}
        self.prepare("JSON schema", self.rng.choice(self.conversations.json_turns), headers)()

    def hang_up(self) -> None:
        self.prepare("hang-up", self.rng.choice(self.conversations.stories), {}, self.rng.randint(1, 6))()

    def story(self) -> None:
        self.prepare("story", self.rng.choice(self.conversations.stories), {"x-reprise-session": self.name})()

    def act_at_random(self) -> None:
        self.rng.choices(
            [self.agent, self.chat, self.batch, self.json_schema, self.hang_up], [3, 2, 3, 1, 2]
        )[0]()


class Traffic:
    """Starts users at random times, each on a thread, and records their calls."""

    def __init__(
        self, gateway: Client, conversations: Conversations, clients_per_s: float, seed: int, run: Run
    ) -> None:
        self.gateway, self.conversations, self.seed, self.run = gateway, conversations, seed, run
        self.mean_gap_s = 1 / clients_per_s
        self.numbers = itertools.count()
        self.stopping = threading.Event()
        #: The nodes are about to be killed, so calls that fail from now on are not recorded.
        self.is_abandoned = False
        self.threads: set[threading.Thread] = set()

    def __enter__(self) -> "Traffic":
        self.spawn(self.admit_clients)
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        self.is_abandoned = failure is not None
        self.stopping.set()
        while not self.is_abandoned and (threads := list(self.threads)):
            threads[0].join()

    def spawn(self, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            self.threads.add(thread)
            has_begun.set()
            try:
                work()
            except Exception as error:
                self.run.errors.append(f"a client failed: {error!r}")
            finally:
                self.threads.remove(thread)

        has_begun = threading.Event()
        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        has_begun.wait()
        return thread

    def add(self, behaviour: Callable[[User], None]) -> threading.Thread:
        return self.spawn(partial(behaviour, User(self, next(self.numbers))))

    def admit_clients(self) -> None:
        rng = random.Random(self.seed)
        while not self.stopping.wait(rng.expovariate(1 / self.mean_gap_s)):
            if len(self.threads) <= MAX_CLIENTS:
                self.add(User.act_at_random)

    def call(self, kind: str, turn: Turn, options: RequestOptions) -> None:
        began_s = self.run.now_s()
        answer: Answer | str
        try:
            answer = ask(self.gateway, turn.question, options)
        except (CallFailed, OSError, http.client.HTTPException, ValueError, KeyError) as error:
            answer = repr(error)
        if self.is_abandoned:
            return
        self.run.calls.append(
            Call(kind, options.api, options.user, began_s, self.run.now_s(), turn.reference, answer)
        )
