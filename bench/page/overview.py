#!/usr/bin/env python3
"""Prints the README's picture as SVG: the network that the demo trains, its plan, and what its instances learn.

usage: PYTHONPATH=build/python bench/page/overview.py >docs/overview.svg
"""

import numpy as np
from numpy.typing import NDArray
from plots import COLOURS, text

import fascicle

SIZES = [2, 8, 8, 1]
INSTANCES = 2048
REACH = 6.5  # of the spirals
TILE, TILE_ROWS, TILE_COLUMNS = 60, 3, 6
TOP, HEIGHT = 50, 192  # of the three panels
INK = "#24292f"


def best_trained(network: fascicle.Network) -> NDArray[np.float32]:
    """The parameters of the instances that learn Lang and Witbrock's two spirals best."""
    steps = np.arange(97)
    arm = REACH * (104 - steps) / 104 * np.array([np.sin(steps * np.pi / 16), np.cos(steps * np.pi / 16)])
    batch = fascicle.Batch(network, INSTANCES)
    ranking = fascicle.train(batch, np.hstack([arm, -arm]).T, [1] * 97 + [0] * 97, epochs=200).ranking
    return batch.parameters[ranking[: TILE_ROWS * TILE_COLUMNS]]


def draw_network() -> list[str]:
    places = [(28, 0), (92, -26), (166, 26), (232, 0)]
    layers = [
        [(x, TOP + HEIGHT / 2 + shift + (k - (size - 1) / 2) * (17 if size > 2 else 40)) for k in range(size)]
        for size, (x, shift) in zip(SIZES, places, strict=True)
    ]
    parts = []
    for to in (2, 1, 3):
        links = [f"M{x} {y:g}L{u} {v:g}" for layer in layers[:to] for x, y in layer for u, v in layers[to]]
        parts.append(f'<path d="{"".join(links)}" stroke="{COLOURS[to - 1]}" stroke-width="0.7"/>')
    for layer, colour in zip(layers, ["white", *COLOURS], strict=False):
        parts += [f'<circle cx="{x}" cy="{y:g}" r="5.5" fill="{colour}" stroke="{INK}"/>' for x, y in layer]
    return parts


def draw_plan(plan: fascicle.PlanSummary) -> list[str]:
    """Each link group as a bundle, with a fibre for each link."""
    parts = []
    for k, (group, colour) in enumerate(zip(plan.groups, COLOURS, strict=False)):
        y = TOP + 14 + k * 66
        fibres = "".join(f"M{290 + 2.2 * link:.1f} {y + 7}v28" for link in range(group.links))
        parts.append(text(289, y, f"{'then' if k else 'first'} {group.links} links", ' text-anchor="start"'))
        parts.append(f'<path d="{fibres}" stroke="{colour}" stroke-width="1.2"/>')
    return parts


def draw_answers(network: fascicle.Network, parameters: NDArray[np.float32]) -> list[str]:
    """What each instance makes of the spirals' disc, as runs of pixels."""
    x, y = np.meshgrid(np.linspace(-REACH, REACH, TILE), np.linspace(REACH, -REACH, TILE))
    batch = fascicle.Batch(network, len(parameters), parameters=parameters)
    answers = batch.run(np.stack([x.ravel(), y.ravel()], 1)).reshape(-1, TILE, TILE) > 0.5
    answers &= np.hypot(x, y) < REACH
    parts = []
    for k, answer in enumerate(answers):
        rows, edges = np.nonzero(np.diff(answer, prepend=False, append=False))
        runs = "".join(f"M{a} {row}h{b - a}" for row, a, b in zip(rows[::2], edges[::2], edges[1::2], strict=True))
        corner = f"{512 + k % TILE_COLUMNS * (TILE + 6)} {TOP + k // TILE_COLUMNS * (TILE + 6)}"
        ground = f'<circle cx="{TILE / 2}" cy="{TILE / 2 - 0.5}" r="{TILE / 2}" fill="#f3dfb4"/>'
        parts.append(f'<g transform="translate({corner})">{ground}<path d="{runs}" stroke="{INK}"/></g>')
    return parts


def picture() -> str:
    network = fascicle.shortcut(SIZES, activation="sine", output_activation="sigmoid")
    titles = {130: "Any network", 378: "becomes groups of links,", 707: "run for thousands of instances at once"}
    arrows = "".join(f"M{x} {TOP + HEIGHT // 2 - 9}l9 9l-9 9" for x in (258, 484))
    style = f'font-family="sans-serif" font-size="14" text-anchor="middle" fill="{INK}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 920 262" width="920" height="262" {style}>',
            '<rect width="100%" height="100%" rx="8" fill="white"/>',
            *(text(x, 30, title, ' font-weight="bold"') for x, title in titles.items()),
            f'<path d="{arrows}" fill="none" stroke="#888" stroke-width="3"/>',
            *draw_network(),
            *draw_plan(fascicle.plan(network)),
            *draw_answers(network, best_trained(network)),
            "</svg>",
        ]
    )


if __name__ == "__main__":
    print(picture())
