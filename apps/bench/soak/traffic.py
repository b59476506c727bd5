"""The clients, which come at random times. No two have the same session or user."""

import http.client
import itertools
import random
import threading
from collections.abc import Callable, Mapping
from functools import partial

from .apis import PATHS, BrokenReply
from .client import Manner, ask
from .conversations import Exchange, Library
from .records import Answer, Call, Run

#: Past this, a client that comes stays away, so that a slow machine builds no backlog.
MOST_CLIENTS = 16
#: A client takes one of the latest few salts, so blocks are made, are reused from every tier, and go stale.
CLIENTS_PER_SALT = 12
LIVE_SALTS = 6


class Client:
    def __init__(self, traffic: "Traffic", number: int) -> None:
        self.traffic, self.library = traffic, traffic.library
        self.name = f"client-{number}"
        self.rng = random.Random(f"{traffic.seed} {number}")
        self.salt = str(number // CLIENTS_PER_SALT - self.rng.randrange(LIVE_SALTS))

    def prepare(
        self, kind: str, exchange: Exchange, headers: Mapping[str, str], hang_up_after: int | None = None
    ) -> Callable[[], None]:
        is_streamed = hang_up_after is not None or self.rng.random() < 0.6
        manner = Manner(
            self.rng.choice(list(PATHS)), is_streamed, self.name, self.salt, headers, hang_up_after
        )
        return partial(self.traffic.call, kind, exchange, manner)

    def pause(self, longest_s: float) -> None:
        self.traffic.stopping.wait(self.rng.uniform(0, longest_s))

    def agent(self) -> None:
        task = self.rng.randrange(len(self.library.tasks))
        headers = {"x-reprise-session": self.name, "x-reprise-class": "agent"}
        for turn, exchange in enumerate(self.library.tasks[task]):
            self.prepare("agent", exchange, headers)()
            if turn == 0 and self.rng.random() < 0.5:
                self.fan_out(self.library.forks[task])
            self.pause(self.traffic.mean_gap_s)

    def fan_out(self, forks: list[Exchange]) -> None:
        children = []
        for number, exchange in enumerate(forks):
            headers = {"x-reprise-session": f"{self.name}.{number}", "x-reprise-parent-session": self.name}
            children.append(self.traffic.spawn(self.prepare("sub-agent", exchange, headers)))
        for child in children:
            child.join()

    def chat(self) -> None:
        """It names no session, so the gateway infers one."""
        for exchange in self.rng.choice(self.library.chats):
            self.prepare("chat", exchange, {"x-reprise-class": "interactive"})()
            self.pause(self.traffic.mean_gap_s)

    def batch(self) -> None:
        self.prepare("batch", self.rng.choice(self.library.one_shots), {"x-reprise-class": "batch"})()

    def form(self) -> None:
        headers = {"x-dynamo-session-id": self.name, "x-dynamo-session-final": "true"}
        self.prepare("JSON schema", self.rng.choice(self.library.forms), headers)()

    def hang_up(self) -> None:
        self.prepare("hang-up", self.rng.choice(self.library.stories), {}, self.rng.randint(1, 6))()

    def story(self) -> None:
        self.prepare("story", self.rng.choice(self.library.stories), {"x-reprise-session": self.name})()

    def visit(self) -> None:
        self.rng.choices([self.agent, self.chat, self.batch, self.form, self.hang_up], [3, 2, 3, 1, 2])[0]()


class Traffic:
    def __init__(self, port: int, library: Library, clients_per_s: float, seed: int, run: Run) -> None:
        self.port, self.library, self.seed, self.run = port, library, seed, run
        self.mean_gap_s = 1 / clients_per_s
        self.numbers = itertools.count()
        self.stopping = threading.Event()
        #: The nodes are about to be killed, so the calls that this breaks are not theirs to answer for.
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
                self.run.mishaps.append(f"a client failed: {error!r}")
            finally:
                self.threads.remove(thread)

        has_begun = threading.Event()
        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        has_begun.wait()
        return thread

    def add(self, behaviour: Callable[[Client], None]) -> threading.Thread:
        return self.spawn(partial(behaviour, Client(self, next(self.numbers))))

    def admit_clients(self) -> None:
        rng = random.Random(self.seed)
        while not self.stopping.wait(rng.expovariate(1 / self.mean_gap_s)):
            if len(self.threads) <= MOST_CLIENTS:
                self.add(Client.visit)

    def call(self, kind: str, exchange: Exchange, manner: Manner) -> None:
        began_s = self.run.now_s()
        answer: Answer | str
        try:
            answer = ask(self.port, exchange.question, manner)
        except (BrokenReply, OSError, http.client.HTTPException, ValueError, KeyError) as error:
            answer = repr(error)
        if self.is_abandoned:
            return
        self.run.calls.append(
            Call(kind, manner.api, manner.user, began_s, self.run.now_s(), exchange.reference, answer)
        )
