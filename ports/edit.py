# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Edit C source by the names in it, so that a port quotes none of the kernel's lines.

A pattern is a regular expression that is searched for in code, with comments and
the insides of strings blanked out. It is anchored at word boundaries, so a bare
identifier matches only that identifier. Every edit states how many places it
expects, and raises EditError if the source has another number.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

_NOT_CODE = re.compile(
    r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])*\'', re.S)
_DIRECTIVE = re.compile(r'^[ \t]*#(?:.*\\\n)*.*', re.M)
_CLOSER = {'(': ')', '{': '}'}


class EditError(Exception):
    """The source is not as the edit expects."""


class Unsupported(Exception):
    """The port is not meant for this source. The build leaves the port out."""


def _blank(match: re.Match[str]) -> str:
    return re.sub(r'[^\n]', ' ', match[0])


def _search(pattern: str, code: str, start: int, end: int) -> list[re.Match[str]]:
    anchored = rf'(?:\b|(?=\W))(?:{pattern})(?:\b|(?<=\W))'
    return list(re.compile(anchored, re.S).finditer(code, start, end))


def _after_closer(code: str, start: int) -> int:
    """Return the position after the bracket that closes the one at start."""
    opener = code[start]
    depth = 0
    for match in re.compile(f'[{opener}{_CLOSER[opener]}]').finditer(code, start):
        depth += 1 if match[0] == opener else -1
        if not depth:
            return match.end()
    raise EditError(f'a "{opener}" is never closed')


def _statement_end(code: str, start: int) -> int:
    """Return the position after the statement that begins at start."""
    start += len(code[start:]) - len(code[start:].lstrip())
    if code[start] == '{':
        return _after_closer(code, start)
    head = re.compile(r'(if|for|while|switch|\w*for_each\w*)\s*\(').match(code, start)
    if head:
        end = _statement_end(code, _after_closer(code, head.end() - 1))
        other = re.compile(r'\s*else\b').match(code, end)
        return _statement_end(code, other.end()) if other and head[1] == 'if' else end
    while code[start] != ';':
        start = _after_closer(code, start) if code[start] in _CLOSER else start + 1
    return start + 1


def _statement_start(code: str, first: int, position: int) -> int:
    """Return where the innermost statement around position begins."""
    start = first
    cursor = first
    while cursor < position:
        head = re.compile(r'\b(if|for|while|switch|\w*for_each\w*)\s*\(').match(code, cursor)
        word = re.compile(r'\b(else|do)\b|\bcase\b[^:]*:|\b\w+:').match(code, cursor)
        if head:
            begins = cursor
            cursor = _after_closer(code, head.end() - 1)
            if position < cursor:
                return begins
            start = cursor
        elif word and not code[start:cursor].strip() and word.end() <= position:
            start = cursor = word.end()
        elif code[cursor] == '(' or (code[cursor] == '{' and '=' in code[start:cursor]):
            cursor = _after_closer(code, cursor)
        else:
            cursor += 1
            if code[cursor - 1] in ';{}':
                start = cursor
    return start + len(code[start:]) - len(code[start:].lstrip())


class File:
    """One file of the driver."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text

    @property
    def code(self) -> str:
        """The text with comments, strings and preprocessor lines blanked out."""
        return _DIRECTIVE.sub(_blank, _NOT_CODE.sub(_blank, self.text))

    def splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]

    def whole(self) -> 'Scope':
        """The whole file, for what is outside any function or struct."""
        return Scope(self, 'the file', None)

    def function(self, name: str) -> 'Scope':
        return Scope(self, f'{name}()', rf'^(?=\w)[^;{{}}()=]*?\b{name}\s*\([^;{{}}]*\{{')

    def struct(self, name: str) -> 'Scope':
        return Scope(self, f'struct {name}', rf'^struct\s+{name}\s*\{{')

    def initializer(self, name: str) -> 'Scope':
        """A variable that is defined with braces, such as a table of operations."""
        return Scope(self, name, rf'^(?=\w)[^;{{}}()=]*?\b{name}(\[\])?\s*=\s*\{{')

    def prepend(self, text: str) -> None:
        """Add lines after the last #include that comes before any code."""
        code = self.code
        first = len(code) - len(code.lstrip())
        includes = list(re.compile(r'^#include.*\n', re.M).finditer(self.text, 0, first))
        if not includes:
            raise EditError(f'{self.name} does not start with an #include')
        self.splice(includes[-1].end(), includes[-1].end(), text + '\n')

    def append(self, text: str) -> None:
        self.text += text + '\n'


@dataclass
class Scope:
    """A function, a struct, an initializer or a whole file. Each edit finds it anew."""

    file: File
    what: str
    header: Optional[str]

    def _headers(self, code: str) -> list[re.Match[str]]:
        return list(re.finditer(self.header or r'\A', code, re.M))

    def _find(self, code: str) -> tuple[int, int, int]:
        """Return where the definition starts, where its body starts, and its end."""
        if not self.header:
            return 0, 0, len(code)
        found = self._headers(code)
        if len(found) != 1:
            raise EditError(f'{self.file.name} has {len(found)} definitions of {self.what}')
        return found[0].start(), found[0].end(), _after_closer(code, found[0].end() - 1)

    def _expect(self, pattern: str, found: int, count: Optional[int]) -> None:
        if found != count and (count is not None or not found):
            raise EditError(f'{self.what} in {self.file.name} has {found} matches of '
                            f'"{pattern}", not {count or "one or more"}')

    def _statements(self, pattern: str, count: Optional[int]) -> list[tuple[int, int]]:
        """Return the spans of the statements that match, the last one first."""
        code = self.file.code
        _, body, end = self._find(code)
        starts = {_statement_start(code, body, match.start())
                  for match in _search(pattern, code, body, end)}
        spans: list[tuple[int, int]] = []
        for start in sorted(starts):
            if not spans or start >= spans[-1][1]:
                spans.append((start, _statement_end(code, start)))
        self._expect(pattern, len(spans), count)
        return spans[::-1]

    def _rewrite(self, pattern: str, count: Optional[int],
                 rewrite: Callable[[str], str]) -> None:
        code = self.file.code
        for start, end in self._statements(pattern, count):
            text = rewrite(self.file.text[start:end])
            # The statement may be the body of an "if" that has no braces.
            if re.search(r'(\)|\belse)\s*\Z', code[:start]) and self.header:
                text = f'{{ {text} }}'
            self.file.splice(start, end, text)

    def exists(self) -> bool:
        return bool(self._headers(self.file.code))

    def has(self, pattern: str) -> bool:
        code = self.file.code
        start, _, end = self._find(code)
        return bool(_search(pattern, code, start, end))

    def substitute(self, pattern: str, text: str, count: Optional[int] = 1) -> None:
        """Replace each match, also in the signature. The text may name groups, as \\1.

        Here and below, a count of None stands for one or more.
        """
        code = self.file.code
        start, _, end = self._find(code)
        matches = _search(pattern, code, start, end)
        self._expect(pattern, len(matches), count)
        for match in reversed(matches):
            self.file.splice(match.start(), match.end(), match.expand(text))

    def replace(self, pattern: str, text: str, count: Optional[int] = 1) -> None:
        """Replace the innermost statement, declaration or member that has a match.

        A match in the head of an "if" or a loop selects all of that statement.
        """
        self._rewrite(pattern, count, lambda old: text)

    def remove(self, pattern: str, count: Optional[int] = 1) -> None:
        self.replace(pattern, '', count)

    def insert_before(self, pattern: str, text: str, count: Optional[int] = 1) -> None:
        self._rewrite(pattern, count, lambda old: f'{text}\n\t{old}')

    def insert_after(self, pattern: str, text: str, count: Optional[int] = 1) -> None:
        self._rewrite(pattern, count, lambda old: f'{old}\n\t{text}')

    def insert_first(self, text: str) -> None:
        _, body, _ = self._find(self.file.code)
        self.file.splice(body, body, f'\n\t{text}')

    def insert_last(self, text: str) -> None:
        _, _, end = self._find(self.file.code)
        self.file.splice(end - 1, end - 1, f'\t{text}\n')

    def precede(self, text: str) -> None:
        """Add lines in front of the definition, such as an #include of our own code."""
        start, _, _ = self._find(self.file.code)
        self.file.splice(start, start, text + '\n')

    def declare_only(self) -> None:
        """Make a function's definition a prototype, for a definition of our own."""
        _, body, end = self._find(self.file.code)
        self.file.splice(body - 1, end, ';')

    def delete(self) -> None:
        """Remove the whole definition."""
        code = self.file.code
        start, _, end = self._find(code)
        self.file.splice(start, end + (code[end:end + 1] == ';'), '')


class Tree:
    """The driver's files, by their names. They are read from its directory on demand."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.files: dict[str, File] = {}

    def __getitem__(self, name: str) -> File:
        if name not in self.files:
            path = self.directory / name
            if not path.is_file():
                raise EditError(f'there is no {path}')
            self.files[name] = File(name, path.read_text(errors='surrogateescape'))
        return self.files[name]
