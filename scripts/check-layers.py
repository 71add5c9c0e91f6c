#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Check that includes and calls point one way, in kernel/ and in user/cache/.

A unit is NAME.c together with NAME.h. One unit depends on another if it includes
the other's header, or names a function or variable that the other's source file
defines. So a call through a public or a shared header counts too.

The optional argument is the top of another checkout.
"""

import graphlib
import os
import re
import sys
from pathlib import Path

# The folders of kernel/, and the other folders that each may use.
LAYERS: dict[str, set[str]] = {
    "compat": set(),
    "base": {"compat"},
    "mr": {"compat", "base"},
    "pool": {"compat", "base", "mr"},
    "ah": {"compat", "base"},
    "transport": {"compat", "base", "mr", "ah"},
    "dev": {"compat", "base", "mr", "pool", "ah", "transport"},
    "watch": {"compat"},
}

COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"', re.S)
INCLUDE = re.compile(r'^#include "(.+)"', re.M)
# Kernel style starts a definition in the first column, and nothing else there.
FUNCTION = re.compile(r"^(?=\w)([^;{}()#=]*?)(\w+)\([^;{}]*\)\n\{", re.M)
VARIABLE = re.compile(r"^([a-z][\w *]*?[ *])(\w+)(?:\[\w*\])?(?: =|;)", re.M)
MACRO_VARIABLE = re.compile(r"^()DEFINE_\w+\((\w+)", re.M)
NAME = re.compile(r"(?<![\w.])(?<!->)(?<!struct )\w+")

# For each unit, the units that it depends on, each with one reason.
Graph = dict[Path, dict[Path, str]]


def code_of(path: Path) -> str:
    return COMMENT_OR_STRING.sub("", path.read_text())


def definitions(path: Path) -> dict[str, bool]:
    """Give the names that a file defines, and whether other files can link to each."""
    code = code_of(path)
    return {
        name: "static" not in before.split()
        for pattern in (FUNCTION, VARIABLE, MACRO_VARIABLE)
        for before, name in pattern.findall(code)
        if before.split()[:1] != ["extern"] and before != "struct "
    }


def without_prototypes(code: str) -> str:
    return re.sub(r"^\w[^;{}]*;", "", code, flags=re.M)


def read_graph(files: list[Path]) -> Graph:
    defined = {path: definitions(path) for path in files}
    home = {
        name: path.with_suffix("")
        for path in files
        for name, linkable in defined[path].items()
        if linkable and path.suffix == ".c"
    }
    graph: Graph = {path.with_suffix(""): {} for path in files}
    for path in files:
        uses = graph[path.with_suffix("")]
        for name in sorted(set(NAME.findall(without_prototypes(code_of(path))))):
            if name in home and name not in defined[path]:
                uses[home[name]] = f"{path} uses {name}"
        for name in INCLUDE.findall(path.read_text()):
            unit = Path(os.path.normpath(path.parent / name)).with_suffix("")
            if unit in graph:
                uses.setdefault(unit, f"{path} includes {name}")
        uses.pop(path.with_suffix(""), None)
    return graph


def cycles(graph: Graph) -> list[str]:
    """Describe cycles until none is left, leaving one edge out after each."""
    left = {unit: dict(uses) for unit, uses in graph.items()}
    found = []
    while True:
        try:
            graphlib.TopologicalSorter(left).prepare()
            return found
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            reasons = (left[user][used] for user, used in zip(cycle, cycle[1:]))
            found.append("cycle: " + "; ".join(reasons))
            del left[cycle[0]][cycle[1]]


def wrong_layers(graph: Graph) -> list[str]:
    """main.c and trace.c lie directly in kernel/, and may use every folder."""
    found = []
    for unit, uses in graph.items():
        if unit.parent == Path("kernel"):
            continue
        folder = unit.parts[1]
        if folder not in LAYERS:
            found.append(f"{unit.parent} is not in LAYERS of {Path(__file__).name}")
            continue
        found += [
            f"layers: {reason}, but {folder}/ may not use {used.parent}/"
            for used, reason in uses.items()
            if used.parts[1] not in LAYERS[folder] | {folder}
        ]
    return found


def includes_outside(files: list[Path], top: Path) -> list[str]:
    return [
        f"{path} includes {name}, but a sample sees only the public header"
        for path in files
        for name in INCLUDE.findall(path.read_text())
        if not Path(os.path.normpath(path.parent / name)).is_relative_to(top)
    ]


def sources(top: str) -> list[Path]:
    return sorted(Path(top).rglob("*.[ch]"))


def main() -> int:
    os.chdir(sys.argv[1] if sys.argv[1:] else Path(__file__).resolve().parents[1])
    kernel = read_graph(sources("kernel"))
    findings = wrong_layers(kernel) + cycles(kernel)
    findings += cycles(read_graph(sources("user/cache")))
    findings += includes_outside(sources("samples"), Path("samples"))
    for finding in findings:
        print(finding)
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main())
