"""The UCX transport in real processes, which are killed, frozen and cut off in the middle of transfers."""

import contextlib
import os
import random
import signal
import socket
import struct
from pathlib import Path

import pytest

MEDIA = {"shared memory": {}, "tcp (lo)": {"UCX_TLS": "tcp"}}


def link(initiator, initiator_name, listener, listener_name):
    """Returns the link's medium."""
    initiator.tell(f"dial {listener.address}")
    listener.expect(f"up {initiator_name}")
    return initiator.expect(f"up {listener_name}").split(maxsplit=2)[2]


def listening_hosts(node):
    """The addresses that the node listens on, as /proc writes them."""
    process = Path(f"/proc/{node.process.pid}")
    sockets = set()
    for descriptor in (process / "fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            sockets.add(os.readlink(descriptor))
    rows = [
        line.split()
        for table in ["tcp", "tcp6"]
        for line in (process / "net" / table).read_text().splitlines()
    ]
    return {row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


def shared_memory_left_by(node):
    segments = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()]
    return [row for row in segments if row[4] == str(node.process.pid) and row[6] == "0"]


@pytest.fixture(params=MEDIA)
def trio(request, start_node):
    """A hub that exchanges a stream of frames with a victim, and linked to a bystander."""
    env = MEDIA[request.param]
    hub, victim, bystander = (start_node(name, env=env) for name in ["hub", "victim", "bystander"])
    assert link(hub, "hub", victim, "victim").startswith(request.param)
    link(bystander, "bystander", hub, "hub")
    victim.tell("stream")
    hub.expect("streamed victim")
    return hub, victim, bystander, env


def test_a_killed_peer_is_lost_and_its_successor_is_found(trio, start_node):
    hub, victim, bystander, env = trio
    for _ in range(3):
        victim.process.kill()
        assert "silent" not in hub.expect("down victim")
        victim.process.wait()
        assert hub.has_stable_link_to("bystander")
        assert shared_memory_left_by(victim) == []
        victim = start_node("victim", victim.address, env)
        victim.tell("stream")
        hub.expect("streamed victim")
    assert [hub.stop(), victim.stop(), bystander.stop()] == [0, 0, 0]


def test_a_frozen_peer_is_lost_and_comes_back(trio):
    hub, victim, bystander, _ = trio
    victim.process.send_signal(signal.SIGSTOP)
    assert "silent" in hub.expect("down victim")
    assert hub.has_stable_link_to("bystander")
    victim.process.send_signal(signal.SIGCONT)
    victim.expect("down hub")
    hub.expect("streamed victim")
    assert [hub.stop(), victim.stop(), bystander.stop()] == [0, 0, 0]


def test_a_node_stops_though_its_peer_is_frozen(trio):
    hub, victim, _, _ = trio
    victim.process.send_signal(signal.SIGSTOP)
    assert hub.stop() == 0


@pytest.mark.parametrize("network", ["10.77.0.{}/24", "fd77::{}/64"])
def test_namespaces_link_over_tcp_and_survive_a_partition(bridge, start_node, network):
    nodes = {}
    for number, name in enumerate(["hub0", "victim", "bystander"], start=1):
        address = network.format(number)
        host = address.split("/")[0]
        prefix = bridge.add_host(name, address)
        nodes[name] = start_node(name, f"[{host}]:7401" if ":" in host else f"{host}:7401", prefix=prefix)
    hub, victim, bystander = nodes.values()
    assert link(hub, "hub0", victim, "victim") == "tcp (cable)"
    link(bystander, "bystander", hub, "hub0")
    victim.tell("stream")
    hub.expect("streamed victim")

    bridge.cut_off("victim")
    assert "silent" in hub.expect("down victim")
    assert "silent" in victim.expect("down hub0")
    assert hub.has_stable_link_to("bystander")
    bridge.heal("victim")
    hub.expect("streamed victim")
    assert [hub.stop(), victim.stop(), bystander.stop()] == [0, 0, 0]


@pytest.mark.parametrize("medium", MEDIA)
def test_nodes_on_loopback_open_no_port_beyond_it(start_node, medium):
    listener, initiator = (
        start_node("listener", env=MEDIA[medium]),
        start_node("initiator", "", MEDIA[medium]),
    )
    link(initiator, "initiator", listener, "listener")
    assert listening_hosts(listener) == {"0100007F"}
    assert listening_hosts(initiator) <= {"0100007F"}


def test_junk_and_silent_clients_harm_no_link(start_node):
    node, peer, late = (start_node(name) for name in ["node", "peer", "late"])
    link(peer, "peer", node, "node")
    where = ("127.0.0.1", int(node.address.split(":")[1]))
    draw = random.Random(1)
    for size in [0, 1, 3, 4, 5, 64, 1024, 1025, 100_000] * 5:
        for length in [b"", struct.pack("<I", size)]:
            with socket.create_connection(where) as client, contextlib.suppress(ConnectionError):
                client.sendall(length + draw.randbytes(size))

    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(socket.create_connection(where, timeout=60)) for _ in range(300)]
        link(late, "late", node, "node")
        assert {client.recv(1) for client in silent} == {b""}
    assert node.has_stable_link_to("peer")
    assert node.stop() == 0


def test_sighup_keeps_its_disposition(start_node):
    plain = start_node("plain", prefix=["env", "--default-signal=HUP"])  # The tests may be under nohup too.
    shielded = start_node("shielded", prefix=["nohup"])
    link(plain, "plain", shielded, "shielded")
    shielded.process.send_signal(signal.SIGHUP)
    assert shielded.has_stable_link_to("plain")
    plain.process.send_signal(signal.SIGHUP)
    assert plain.process.wait(60) == -signal.SIGHUP


@pytest.mark.parametrize(
    ("address", "env", "expected_error"),
    [
        (
            "203.0.113.7:7401",
            {},
            "cannot listen on 203.0.113.7:7401: this machine does not have that address",
        ),
        ("no..name:7401", {}, "cannot resolve"),
        ("127.0.0.1:0", {"UCX_TLS": "pigeon"}, "see UCX_TLS"),
    ],
)
def test_a_node_that_cannot_start_says_why(start_node, address, env, expected_error):
    node = start_node("node", address, env)
    assert expected_error in node.first_line
    assert node.stop() == 1
