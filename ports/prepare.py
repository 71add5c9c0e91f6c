#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""prepare.py PORT KSRC OUT: put a driver's source, with the port's changes, in OUT.

PORT is a directory that holds our own C files, a Kbuild and edits.py. That module
has these names:

  DIRECTORY  the driver's directory in the kernel's source
  FILES      patterns for the files to take from there
  CHANGES    functions that take an edit.Tree; each docstring says what it changes

The exit status is 1 if a change does not apply, and 3 if the port is not meant
for this source.
"""

import runpy
import sys
from pathlib import Path
from typing import Callable

from edit import EditError, Tree, Unsupported


def apply(port: str, changes: list[Callable[[Tree], None]], tree: Tree) -> bool:
    """Try every change, so that one run names all that do not apply."""
    applied = True
    for change in changes:
        try:
            change(tree)
        except EditError as error:
            purpose = (change.__doc__ or change.__name__).splitlines()[0].rstrip('.')
            print(f'{port}: the change "{purpose}" does not apply: {error}', file=sys.stderr)
            applied = False
    return applied


def write(out: Path, files: dict[str, bytes]) -> None:
    """Leave unchanged files alone, so that Kbuild does not compile them again."""
    out.mkdir(parents=True, exist_ok=True)
    for path in out.iterdir():
        if path.name not in files:
            path.unlink()
    for name, data in files.items():
        path = out / name
        if not path.exists() or path.read_bytes() != data:
            path.write_bytes(data)


def main(port: Path, source: Path, out: Path) -> int:
    edits = runpy.run_path(str(port / 'edits.py'))
    tree = Tree(source / edits['DIRECTORY'])
    if not tree.directory.is_dir():
        print(f'{port.name}: there is no {tree.directory}', file=sys.stderr)
        return 1
    try:
        if not apply(port.name, edits['CHANGES'], tree):
            return 1
    except Unsupported as reason:
        print(f'{port.name}: left out, because {reason}', file=sys.stderr)
        return 3

    files = {path.name: path.read_bytes()
             for pattern in edits['FILES'] for path in tree.directory.glob(pattern)}
    for name in files.keys() & tree.files.keys():
        files[name] = tree[name].text.encode(errors='surrogateescape')
    for path in [port / 'Kbuild', *port.glob('*.[ch]')]:
        files[path.name] = path.read_bytes()
    write(out, files)
    return 0


if __name__ == '__main__':
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    sys.exit(main(*map(Path, sys.argv[1:])))
