#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The manual builds, and agrees with the sources.
# shellcheck disable=SC2016,SC2317

. "$(dirname "$0")/../rig/tap.sh"

pages=(README.md Documentation/*.rst Documentation/*/*.rst)

# documents HEADER PAGE [NAMESPACE.]: each symbol with kernel-doc is on the page.
documents() {
	local symbols symbol

	symbols=$(sed -nE 's/^ \* (struct |enum )?(rdmareg_\w+)(\(\))? - .*/\2/p' "$1")
	[[ $symbols ]]
	grep -o 'id="c\.[^"]*"' "build/html/$2.html" >"$scratch/anchors"
	for symbol in $symbols; do
		echo "id=\"c.${3-}$symbol\""
	done >"$scratch/wanted"
	expect "what $2 lacks" "$(grep -vxFf "$scratch/anchors" "$scratch/wanted" || :)" ''
}

# row PAGE REGEX: the cells of the first such row of a benchmark's table, in $cells.
row() {
	read -ra cells < <(grep -E -m 1 "^$2" "Documentation/benchmarks/$1.rst")
}

readme_has() {
	grep -qF -- "| $1 | $2 |" README.md && return
	echo "README.md has no row with '$1' and '$2'"
	return 1
}

# plots VALUE: the plot has that number, rounded.
plots() {
	grep -qF ">$(LC_ALL=C printf %.2f "$1")</text>" build/html/benchmarks/index.html
}

test_the_manual_builds_with_its_reference_and_its_plot() {
	MAKEFLAGS='' make -s html
	documents include/linux/rdmareg.h api/driver kernel.
	documents include/uapi/linux/rdmareg.h ioctl
	documents user/include/rdmareg.h api/library lib.
	documents user/include/rdmareg-cache.h api/cache lib.
	grep -qF 'api/driver.html#c.kernel.rdmareg_region_revoke"' build/html/driver-api.html
	grep -qF 'api/library.html#c.lib.rdmareg_region_revoke"' build/html/library.html

	row cache '6.12 +1 '
	plots "${cells[5]}"
	row transport '6.12 +upload'
	plots "$(awk "BEGIN { print 1 / ${cells[4]} }")"
}

test_all_c_is_from_built_sources() {
	tests/docs/blocks.py c "${pages[@]}"
	expect 'the examples in README.md' "$(grep -c '^```c$' README.md)" 2
}

test_c_from_elsewhere_is_noticed() {
	local page

	printf '```c\nrdmareg_made_up();\n```\n' >"$scratch/fence.md"
	printf 'Like this::\n\n  x = rdmareg_made_up();\n' >"$scratch/plain.rst"
	printf -- '- Item\n\n  .. code-block:: c\n\n     made_up()\n' >"$scratch/code.rst"
	printf '.. literalinclude:: other.c\n   :language: c\n' >"$scratch/include.rst"
	for page in "$scratch"/*; do
		expect "the verdict on $page" "$(tests/docs/blocks.py c "$page" || echo failed)" \
			"$page:*not from a built source?failed"
	done
}

test_each_example_program_is_run_by_a_test() {
	local source

	for source in user/examples/*.c; do
		source=${source#user/}
		grep -rqE "build/${source%.c}([ \"]|\$)" tests/docs tests/selftests ||
			expect "the tests of $source" none some
	done
}

test_the_python_example_reads_the_example_token() {
	local text

	text=$(grep -oE 'rdmareg:[0-9a-f]{64}' Documentation/tokens.rst)
	{
		echo "token = bytes.fromhex('${text#*:}')"
		tests/docs/blocks.py python "${pages[@]}"
		echo 'print(rights, hex(iova), length, hex(rkey))'
	} >"$scratch/example.py"
	expect output "$(python3 "$scratch/example.py")" '6 0x7f12a4c01234 65536 0x1a2b'
}

test_each_cause_has_its_errno_a_meaning_and_a_remedy() {
	cc -Iinclude/uapi -Icommon -D_GNU_SOURCE -o "$scratch/causes" -x c - <<-'END'
		#include <errno.h>
		#include <stdio.h>
		#include <string.h>
		#include <linux/rdmareg.h>
		#include "causes.h"

		int main(void)
		{
			const struct rdmareg_cause_desc *desc;

			for (__u32 i = 1; (desc = rdmareg_cause_desc(i)); i++)
				printf("%s %s\n", desc->name,
				       desc->errnum ? strerrorname_np(desc->errnum) : "in value");
		}
	END
	"$scratch/causes" | sort >"$scratch/defined"
	[[ -s $scratch/defined ]]
	tr -d '`' <Documentation/causes.rst |
		sed -nE 's/^ +([a-z-]+)\| ([^|]+)\| [^|]+\.\| [^|]+\.$/\1 \2/p' |
		sort | diff "$scratch/defined" -
}

test_the_figures_in_the_readme_are_the_benchmarks() {
	row run '``ucp_tag_send_nbx'
	readme_has "${cells[1]}" "UCX alone ${cells[2]}"
	row run '1 '
	readme_has "${cells[1]}" "libfabric alone ${cells[2]}"
	row cache '6.12 +1 '
	readme_has "${cells[2]}" "UCX ${cells[3]}, libfabric ${cells[4]}"
	row cache '6.12 +verbs +1 MiB'
	readme_has "${cells[4]}" "no cache ${cells[5]}"
	row cache '6.12 +4 KiB'
	readme_has "${cells[3]}" "UCX ${cells[4]}, libfabric ${cells[5]}"
	row regions '6.12 +4 KiB +default'
	readme_has "${cells[4]}" "libibverbs ${cells[5]}"
	row regions '6.12 +1 MiB +small +virtual'
	readme_has "${cells[5]}" "libibverbs ${cells[6]}"
	row storage '6.12 +4 KiB +remote'
	readme_has "${cells[4]}" "hand-written ${cells[5]}"
	row storage '6.12 +read +4 KiB'
	readme_has "${cells[4]}" "stock driver ${cells[5]}"
	read -ra cells < <(awk '/ (fresh|stale) +(fresh|stale)$/ {
		n++; for (i = 0; i < 3; i++) stale[i] += $(NF - 2 + i) == "stale"
	} END { print n, stale[0], stale[1], stale[2] }' Documentation/benchmarks/cache.rst)
	readme_has "Kinds of mapping change, of ${cells[0]}, that leave a stale key" '`KEEP_REMOTE`'
	readme_has "${cells[1]}" "UCX ${cells[2]}, libfabric ${cells[3]}"
}

test_the_readme_links_to_each_page_and_to_nothing_that_is_missing() {
	local path

	while read -r path; do
		[[ -e $path ]] || expect "the link to $path" broken whole
	done < <(grep -oP '\]\(\K[^)]+' README.md)
	for path in Documentation/*.rst; do
		grep -qF "($path)" README.md || expect "the link to $path" missing there
	done
}

run_tests
