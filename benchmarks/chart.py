from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any


def draw(results: Mapping[str, Mapping[str, Any]], contenders: Sequence[str], title: str, path: Path) -> None:
    """Bars of each contender's speed over eager's."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(max(7, 1.5 * len(results)), 4), layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(contenders)
    for index, name in enumerate(contenders):
        places = [model + (index + 0.5) * width - 0.4 for model in range(len(results))]
        speeds = [row["eager"]["median"] / row[name]["median"] for row in results.values()]
        axes.bar_label(axes.bar(places, speeds, width, label=name), fmt="%.1f", fontsize=7)
    axes.set_xticks(range(len(results)), list(results))
    axes.set_ylabel("speed over eager's (higher is better)")
    axes.set_title(title, fontsize=9)
    figure.legend(loc="outside lower center", ncols=len(contenders), frameon=False, fontsize=8)
    figure.savefig(path)
