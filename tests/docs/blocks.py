#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""blocks.py c|commands|python PAGE...: the examples in .rst and .md pages.

c         print each piece of C that is not from a built source, and fail if any
commands  print "PAGE:LINE COMMAND" for each shell command that uses rdmareg
python    print the Python code

Run it from the top of the checkout.
"""

import re
import sys
import textwrap
from pathlib import Path
from typing import Iterator, NamedTuple

# The Makefile, Kbuild and "make ports" build every C file in these.
SOURCES = ["user/examples", "samples", "ports", "tests"]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
# The line that opens a block, and all below it that is indented further.
LITERAL = re.compile(
    r"^( *)(?:\.\. (code|code-block|sourcecode|literalinclude):: *(\S*)|(?!\.\. )(?:\S.*)?::)\n"
    r"((?:\n|\1 .*\n)+)",
    re.M,
)
LOOKS_LIKE_C = re.compile(r"^\s*#include\b|[\w)\]}];\s*(/\*.*)?$", re.M)
PROMPT = re.compile(r"\w*\$ +")
USES_RDMAREG = re.compile(
    r"(^|\| +)(sudo +)?"
    r"(rdmareg +[a-z-]|insmod +build/|nvme +connect|tee /sys/module/rdmareg/)"
)


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    text: str


def blocks(page: Path) -> Iterator[Block]:
    """A literalinclude has the language "include", and its path as its text."""
    text = page.read_text(encoding="utf-8")

    for match in (FENCE if page.suffix == ".md" else LITERAL).finditer(text):
        line = text.count("\n", 0, match.start()) + 1
        if page.suffix == ".md":
            yield Block(page, line, match[1], match[2])
        elif match[2] == "literalinclude":
            yield Block(page, line, "include", match[3])
        else:
            yield Block(page, line, match[3] or "", textwrap.dedent(match[4]))


def unindented(code: str) -> str:
    lines = (line.strip() for line in code.strip().splitlines())
    return "\n" + "\n".join(lines) + "\n"


def check_c(found: list[Block]) -> int:
    paths = [path.resolve() for top in SOURCES for path in Path(top).rglob("*.c")]
    sources = [unindented(path.read_text(encoding="utf-8")) for path in paths]
    status = 0

    for block in found:
        if block.language == "include":
            path = (block.page.parent / block.text).resolve()
            good = path.suffix not in (".c", ".h") or path in paths
        elif block.language.lower() in ("c", "cpp") or LOOKS_LIKE_C.search(block.text):
            excerpt = unindented(block.text)
            good = any(excerpt in source for source in sources)
        else:
            continue
        if not good:
            print(f"{block.page}:{block.line}: this C is not from a built source")
            status = 1
    return status


def commands(block: Block) -> list[str]:
    """Where a block shows prompts, its other lines are output."""
    lines = re.sub(r"\\\n\s*", "", block.text).splitlines()
    typed = [line[m.end() :] for line in lines if (m := PROMPT.match(line))]
    return [line for line in typed or lines if USES_RDMAREG.search(line)]


def main(job: str, pages: list[str]) -> int:
    found = [block for page in pages for block in blocks(Path(page))]

    if job == "c":
        return check_c(found)
    for block in found:
        if job == "python" and block.language == "python":
            print(block.text)
        elif job == "commands" and block.language != "text":
            for command in commands(block):
                print(f"{block.page}:{block.line} {command}")
    return 0


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in ("c", "commands", "python"):
        sys.exit(__doc__)
    sys.exit(main(sys.argv[1], sys.argv[2:]))
