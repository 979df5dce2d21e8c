"""Draw the README's table of speeds: `python benchmarks/plot_peers.py README.md docs/peers.svg`."""

import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

ROW = re.compile(r"^\| (.+?) \| .+? \| ([\d.]+)× (.+?) \|$", re.MULTILINE)


def main(readme, path):
    works, ratios, peers = zip(*ROW.findall(Path(readme).read_text("utf-8")), strict=True)
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "bolt"}
    figure, axes = plt.subplots(figsize=(8, 3), layout="constrained")
    bars = axes.barh([work.replace("`", "") for work in works], list(map(float, ratios)))
    axes.bar_label(bars, [f" {r}× {peer}" for r, peer in zip(ratios, peers, strict=True)])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="the peer's time over Bolt's", xlim=(0, 1.35 * max(map(float, ratios))))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
