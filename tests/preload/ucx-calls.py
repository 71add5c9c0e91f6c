#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""ucx-calls.py LIST INCLUDE-DIRECTORY: compare our list of UCP's calls with UCX's headers.

Prints each call that is not listed, that takes a buffer and is not wrapped, or whose
wrapper has the wrong types. Fails if there is any.
"""

import re
import sys
from pathlib import Path

PROTOTYPE = re.compile(r"(\w+[\s*]+)(ucp_\w+)\s*\(([^;{]*)\)\s*;")
BUFFER = re.compile(r"(void|uint\d+_t) \*(buffer|result)\b|ucp_mem_map_params_t")
# Its "buffer" is one that UCX allocated for a packed key.
NOT_A_DATA_BUFFER = {"ucp_memh_buffer_release"}

# Our name for a type of the same width. Any other type must match by name.
WIDTHS = [
    (r".*\*.*|\w+(_h|_callback_t|_ptr_t)\b.*", "ptr"),
    (r"ucp_(tag|datatype)_t\b.*", "uint64_t"),
    (r"(unsigned|ucp_atomic_\w*op_t)\b.*", "uint32_t"),
    (r"ucs_status_t\b.*", "status"),
]


def our_type(declaration: str) -> str:
    declaration = declaration.replace("const ", "").strip()
    for pattern, name in WIDTHS:
        if re.fullmatch(pattern, declaration):
            return name
    return declaration.split()[0]


def read_headers(directory: Path) -> dict[str, list[str]]:
    """Give each call's result and parameters, as they are declared."""
    calls = {}
    for header in (directory / "ucp/api").rglob("*.h"):
        # These are the inline functions that run on a GPU.
        if header.stem.endswith("_impl"):
            continue
        code = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S)
        for result, name, parameters in PROTOTYPE.findall(" ".join(code.split())):
            if result.strip() != "return":
                calls[name] = [result, *parameters.split(",")]
    return calls


def faults(listing: str, calls: dict[str, list[str]]) -> list[str]:
    harmless = set(re.findall(r"^HARMLESS\((\w+)\)", listing, re.M))
    wrapped = {
        name: [result, *parameters.split(", ")]
        for result, name, parameters in re.findall(
            r"^WRAPPED\((\w+), (\w+), (.*)\)", listing, re.M
        )
    }
    found = [] if "ucp_tag_send_nbx" in calls else ["UCP's headers were not found"]
    for name, declarations in calls.items():
        if name in wrapped:
            if wrapped[name] != [our_type(each) for each in declarations]:
                found.append(f"{name} is wrapped with the wrong types")
        elif name not in harmless:
            found.append(f"{name} is not listed")
        elif name not in NOT_A_DATA_BUFFER and any(map(BUFFER.search, declarations)):
            found.append(f"{name} takes a buffer, but is not wrapped")
    return found


if __name__ == "__main__":
    listed = Path(sys.argv[1]).read_text()
    sys.exit("\n".join(faults(listed, read_headers(Path(sys.argv[2])))) or 0)
