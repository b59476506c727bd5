"""Installs packages from conda-forge into a folder: install_with_rattler.py FOLDER SPEC..."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def create_environment(folder: str, specs: list[str]) -> None:
    print("Choosing packages", flush=True)
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    megabytes = sum(record.size or 0 for record in records) // 10**6
    print(f"Installing {len(records)} packages ({megabytes} MB to download, unless cached)", flush=True)
    await install(records, folder, execute_link_scripts=True)


if __name__ == "__main__":
    asyncio.run(create_environment(sys.argv[1], sys.argv[2:]))
    # py-rattler's threads outlive their work, and at times abort an interpreter that shuts down under them.
    os._exit(0)
