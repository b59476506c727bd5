"""One reading of a gateway's /metrics."""

import re

from serving import Gateway


class Metrics:
    def __init__(self, gateway: Gateway) -> None:
        with gateway.response("/metrics") as response:
            self.text = response.read().decode()

    def series(self, name: str) -> dict[str, float]:
        """By their labels."""
        found = re.findall(rf"^reprise_{name}({{.*}})? (\S+)$", self.text, re.MULTILINE)
        return {labels: float(value) for labels, value in found}

    def total(self, name: str, label: str = "") -> float:
        return sum(value for labels, value in self.series(name).items() if label in labels)
