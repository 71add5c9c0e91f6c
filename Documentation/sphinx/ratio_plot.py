# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The ratio-plot directive: bars for figures that stand in other pages' tables.

    .. ratio-plot::

       LABEL | PEER | PAGE | SECTION | CELL; CELL | COLUMN

The figure is in the section's first table, in the row that has all those cells.
That table has a "Kernel" column. COLUMN is a column's heading, or "1 over HEADING"
for a ratio of rates, in which more is better.
"""

import html
import math
from dataclasses import dataclass

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import docname_join, logging
from sphinx.util.docutils import SphinxDirective

COLOURS = {"6.1": "#e69f00", "6.12": "#0060a8"}
KERNELS = list(COLOURS)
# In pixels.
WIDTH, LEFT, RIGHT, TOP, ROW, BAR = 820, 300, 50, 34, 40, 14

Row = dict[str, str]


@dataclass
class Figure:
    label: str
    peer: str
    page: str
    section: str
    cells: str
    column: str


class ratio_plot(nodes.General, nodes.Element):
    """Holds the plot's place until every page has been read."""


class RatioPlot(SphinxDirective):
    has_content = True

    def run(self) -> list[nodes.Node]:
        node = ratio_plot(figures=[])

        self.assert_has_content()
        self.set_source_info(node)
        for line in filter(None, self.content):
            try:
                figure = Figure(*(field.strip() for field in line.split("|")))
            except TypeError:
                raise self.error(f"'{line}' does not have six fields") from None
            figure.page = docname_join(self.env.docname, figure.page)
            self.env.note_dependency(self.env.doc2path(figure.page))
            node["figures"].append(figure)
        return [node]


def table_rows(env: BuildEnvironment, figure: Figure) -> list[Row]:
    if figure.page not in env.found_docs:
        raise ValueError(f"there is no page {figure.page}")
    for section in env.get_doctree(figure.page).findall(nodes.section):
        table = section.next_node(nodes.table)
        if table and section[0].astext() == figure.section:
            head, *body = ([c.astext() for c in r] for r in table.findall(nodes.row))
            return [dict(zip(head, row)) for row in body]
    raise ValueError(f"there is no table under '{figure.section}'")


def ratio(rows: list[Row], figure: Figure, kernel: str) -> float:
    cells = {cell.strip() for cell in figure.cells.split(";")}
    found = [row for row in rows if cells <= set(row.values()) and row.get("Kernel") == kernel]
    if len(found) != 1:
        raise ValueError(f"{len(found)} rows have '{figure.cells}' for {kernel}")
    column = figure.column.removeprefix("1 over ")
    if column not in found[0]:
        raise ValueError(f"there is no column '{column}'")
    value = float(found[0][column])
    return value if column == figure.column else 1 / value


def text(x: float, y: float, words: str, anchor: str = "start", fill: str = "#222") -> str:
    return (
        f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" fill="{fill}">'
        f"{html.escape(words)}</text>"
    )


def bar(x: float, y: float, length: float, kernel: str) -> str:
    return (
        f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{BAR - 1}" '
        f'fill="{COLOURS[kernel]}"/>'
    )


def draw(groups: list[tuple[Figure, list[float]]]) -> str:
    halves = max(2, math.ceil(2 * max(max(ratios) for _, ratios in groups)))
    scale = (WIDTH - LEFT - RIGHT) / (halves / 2)
    bottom = TOP + ROW * len(groups)
    parts = []

    for i, kernel in enumerate(KERNELS):
        parts.append(bar(LEFT + 110 * i, 6, BAR, kernel))
        parts.append(text(LEFT + 110 * i + BAR + 6, 17, f"Linux {kernel}"))
    for half in range(halves + 1):
        x, colour = LEFT + scale * half / 2, "#222" if half == 2 else "#ddd"
        parts.append(f'<path d="M{x:.1f} {TOP - 6}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x, bottom + 16, f"{half / 2:g}", "middle"))
    for i, (figure, ratios) in enumerate(groups):
        y = TOP + ROW * i
        parts.append(text(LEFT - 10, y + 11, figure.label, "end"))
        parts.append(text(LEFT - 10, y + 26, f"to {figure.peer}", "end", "#666"))
        for kernel, value in zip(KERNELS, ratios):
            end = LEFT + scale * value
            # Keep the number off the line at 1.
            if 0 < LEFT + scale - end < 40:
                end = LEFT + scale
            parts.append(bar(LEFT, y, scale * value, kernel))
            parts.append(text(end + 5, y + 11, f"{value:.2f}"))
            y += BAR
    axis = "Instructions, as a ratio; less is better"
    parts.append(text((LEFT + WIDTH - RIGHT) / 2, bottom + 36, axis, "middle"))

    height = bottom + 44
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="plot" width="{WIDTH}" '
        f'height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" '
        f'font-size="13" role="img" aria-label="{axis}">\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def draw_plots(app: Sphinx, doctree: nodes.document, _page: str) -> None:
    for node in list(doctree.findall(ratio_plot)):
        groups = []
        for figure in node["figures"]:
            try:
                rows = table_rows(app.env, figure)
                groups.append((figure, [ratio(rows, figure, k) for k in KERNELS]))
            except ValueError as error:
                logging.getLogger(__name__).warning(
                    "cannot plot '%s': %s", figure.label, error, location=node
                )
        node.replace_self([nodes.raw("", draw(groups), format="html")] if groups else [])


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("ratio-plot", RatioPlot)
    app.connect("doctree-resolved", draw_plots)
    return {"parallel_read_safe": True}
