# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The manual, as build/html/index.html. A warning is an error.

.PHONY: html

# -E: Sphinx would not repeat the warnings of a page that it has cached.
html:
	@command -v sphinx-build >/dev/null || \
		{ echo 'make html needs Sphinx: apt install python3-sphinx' >&2; exit 1; }
	@tools=$$(tools/vm/fetch tools) && \
		PYTHONDONTWRITEBYTECODE=1 sphinx-build -q -E -W --keep-going \
		-D kernel_doc_script="$$tools/kernel-doc" \
		-d build/doctrees Documentation build/html
