"""SmolLM3-3B, unscripted, works through tasks in the OpenAI Agents SDK. Reprise downloads the model."""

import asyncio

import agents
import openai
import pytest

from tests.e2e.harness import Process
from tests.e2e.scripted import assert_each_call_reuses_the_last

MODEL = "HuggingFaceTB/SmolLM3-3B"
START_TIMEOUT_S = 3600  # The first start downloads 6 GB.
CALL_TIMEOUT_S = 900
INSTRUCTIONS = "Call one tool at a time, and wait for its result. Never guess an id."
# No order or city is in a prompt, so the model can only learn them from the tools.
ORDERS = {"Ada": "K-4821", "Bob": "P-7365"}
CITIES = {"K-4821": "Tromsø", "P-7365": "Cusco"}


@pytest.fixture(scope="module")
def gateway(reprise):
    agents.set_tracing_disabled(True)  # Or traces go to OpenAI.
    with Process([reprise, "serve", "--port", 0, "--model", MODEL]) as server:
        server.await_log("serving on", START_TIMEOUT_S)
        yield server.gateway()


@agents.function_tool
def find_order(customer: str) -> str:
    """Gives the id of a customer's order."""
    return f"order_id: {ORDERS[customer]}"


@agents.function_tool
def locate_order(order_id: str) -> str:
    """Gives the city that an order is in."""
    return f"city: {CITIES[order_id]}"


async def run_agent(gateway, model_type, task, **settings):
    defaults = {"temperature": 0, "max_tokens": 100, "reasoning": {"effort": "none"}, "include_usage": True}
    async with openai.AsyncOpenAI(
        base_url=f"{gateway.url}/v1", api_key="none", max_retries=0, timeout=CALL_TIMEOUT_S
    ) as client:
        agent = agents.Agent(
            "clerk",
            instructions=INSTRUCTIONS,
            tools=[find_order, locate_order],
            model=model_type(MODEL, client),
            # The salt keeps a test from hitting what another has cached.
            model_settings=agents.ModelSettings(
                extra_body={"cache_salt": model_type.__name__ + task}, **defaults | settings
            ),
        )
        result = agents.Runner.run_streamed(agent, task, max_turns=5)
        assert [event async for event in result.stream_events()]
    print(result.final_output, usages(result))  # Shown with -s, or if the test fails.
    return result


def calls_by_turn(result):
    return [
        [(item.name, item.arguments) for item in turn.output if item.type == "function_call"]
        for turn in result.raw_responses
    ]


def usages(result):
    return [
        (turn.usage.input_tokens, turn.usage.input_tokens_details.cached_tokens, turn.usage.output_tokens)
        for turn in result.raw_responses
    ]


@pytest.mark.parametrize(
    "model_type", [agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel], ids=["responses", "chat"]
)
def test_dependent_calls_lead_to_the_answer_with_every_later_turn_cached(gateway, model_type):
    task = "Find the order of the customer Ada, and then tell me which city it is in."
    # If it may, the model makes both calls at once, with a placeholder for the id.
    result = asyncio.run(run_agent(gateway, model_type, task, parallel_tool_calls=False))
    assert calls_by_turn(result) == [
        [("find_order", '{"customer": "Ada"}')],
        [("locate_order", '{"order_id": "K-4821"}')],
        [],
    ]
    assert "Tromsø" in result.final_output
    assert_each_call_reuses_the_last(usages(result))


def test_parallel_calls_are_cached(gateway):
    task = "Give me the order ids of the customers Ada and Bob."
    result = asyncio.run(run_agent(gateway, agents.OpenAIResponsesModel, task))
    assert calls_by_turn(result) == [
        [("find_order", '{"customer": "Ada"}'), ("find_order", '{"customer": "Bob"}')],
        [],
    ]
    assert all(order in result.final_output for order in ORDERS.values())
    assert_each_call_reuses_the_last(usages(result))
