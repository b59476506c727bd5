"""Installs packages from conda-forge into a folder: install_with_rattler.py FOLDER SPEC..."""

import asyncio
import os
import sys

from rattler import MatchSpec, VirtualPackage, install, solve


def read_pin(pin: str) -> MatchSpec:
    """As micromamba does. Left to itself, the solver would refuse `name=version=build`."""
    return MatchSpec(pin, strict=False)


async def create_environment(folder: str, pins: list[str]) -> None:
    specs = [read_pin(pin) for pin in pins]
    print("Choosing packages", flush=True)
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    megabytes = sum(record.size or 0 for record in records) // 10**6
    print(f"Installing {len(records)} packages ({megabytes} MB to download, unless cached)", flush=True)
    await install(records, folder, execute_link_scripts=True)


if __name__ == "__main__":
    asyncio.run(create_environment(sys.argv[1], sys.argv[2:]))
    # py-rattler's threads outlive their work, and at times abort an interpreter that shuts down under them.
    os._exit(0)
