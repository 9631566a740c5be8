"""A run's results, as a table and as JSON."""

import os
import platform
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib import metadata
from typing import Any

import psutil
from rich import box
from rich.table import Column, Table
from rich.text import Text

from ingle.bench.figures import FigureRow, Metric
from ingle.machine import cpu_name

FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Report:
    setup: Mapping[str, Any]
    versions: Mapping[str, str]
    rows: Sequence[FigureRow]

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT_VERSION,
            "setup": self.setup,
            "hardware": _hardware(),
            "versions": self.versions,
            "results": [
                asdict(row.metric)
                | {"samples": row.samples, "medians": row.medians}
                | {"ratio": row.ratio, "other_ratios": row.other_ratios, "passed": row.passed}
                for row in self.rows
            ],
        }

    def as_table(self) -> Table:
        servers = list(dict.fromkeys(server for row in self.rows for server in row.samples))
        others = list(dict.fromkeys(server for row in self.rows for server in row.other_ratios))
        names = *servers, *(f"ratio to {name}" for name in others), "ratio", "target"
        figures = [Column(Text(name), justify="right") for name in names]
        table = Table("workload", "unit", *figures, "", box=box.SIMPLE_HEAD, pad_edge=False)
        for row in self.rows:
            table.add_row(
                row.metric.name,
                row.metric.unit,
                *(number(row.medians.get(server)) for server in servers),
                *(number(row.other_ratios.get(server)) for server in others),
                number(row.ratio),
                _target(row.metric),
                {True: "[green]pass", False: "[red]miss", None: ""}[row.passed],
            )
        return table


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def installed_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in ("ingle", "xllamacpp", "llama-cpp-python", "mlx-lm", "llguidance", "numpy"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def _target(metric: Metric) -> str:
    if metric.ceiling is not None:
        return f"<= {metric.ceiling:g}"
    if metric.allowance is not None:
        return f"<= +{metric.allowance:g}"
    least = metric.floor if metric.minimum is None else metric.minimum
    return "" if least is None else f">= {least:g}"


def _hardware() -> dict[str, Any]:
    """The machine that the benchmark runs on."""
    return {
        "cpu": cpu_name() or platform.processor() or platform.machine(),
        "logical_cores": os.cpu_count(),
        "memory_bytes": psutil.virtual_memory().total,
        "system": platform.platform(),
    }
