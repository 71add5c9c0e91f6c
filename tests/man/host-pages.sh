#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# On the host: the man pages are well formed, and agree with what they describe.
# shellcheck disable=SC2016,SC2317

cd "$(dirname "$(realpath "$0")")/../.." || exit
. tests/rig/tap.sh

export LC_ALL=C.UTF-8
man=build/man
pages=("$man"/man?/*)

# render PAGE: as plain text, with a line for each paragraph.
render() {
	mandoc -T ascii -O width=999 "$1" | sed 's/.\x08//g'
}

# tags PAGE HEADING: the terms that are defined under a heading.
tags() {
	awk -v heading="$2" '/^\.S[HS] / { inside = substr($0, 5) == heading }
		inside && previous == ".TP"; { previous = $0 }' "$1" |
		sed 's/\\f.//g; s/\\-/-/g'
}

# help_terms HEADING: the first column of that part of a --help.
help_terms() {
	sed -nE "/^$1/,/^\$/ s/^  (\S+( \S+)*).*/\1/p"
}

options() {
	{ grep -oE '(^| )--?[[:alpha:]][[:alnum:]-]*' || true; } | tr -d ' '
}

first_words() {
	cut -d' ' -f1
}

# same WHAT THESE THOSE: as sets of lines.
same() {
	diff -u --label "$1" --label 'the man pages' <(sort <<<"$2") <(sort <<<"$3")
}

test_mandoc_finds_no_fault() {
	mandoc -T lint -W warning "${pages[@]}"
}

test_groff_finds_no_fault() {
	expect warnings "$(groff -k -man -T utf8 -z -ww -rLL=78n "${pages[@]}" 2>&1)" ''
}

test_whatis_can_read_every_page() {
	same 'the files' "$(basename -a "${pages[@]%.?}")" \
		"$(lexgrog "${pages[@]}" | sed -E 's/^[^"]*"(\S+) - .+/\1/')"
}

test_no_markup_is_left_in_the_text() {
	local left

	left=$(sed '/^\.EX/,/^\.EE/d' "${pages[@]}" |
		grep -E '``|@\w|%[A-Z]|&(struct|enum)|^#' || true)
	expect markup "$left" ''
}

test_every_exported_function_has_a_page() {
	same 'the libraries' "$(nm -D --defined-only build/lib/librdmareg{,-cache}.so |
		sed -nE '/PRIVATE/d; s/.* T (\w+).*/\1/p' | uniq)" \
		"$(basename -s .3 "$man"/man3/*)"
}

test_every_synopsis_agrees_with_its_header() {
	sed -s '1,/^\.SH SYNOPSIS/d; /^\.fi/,$d; /^\./d; s/\\f.//g; s/\\-/-/g' \
		"$man"/man3/* >"$scratch/synopses.c"
	expect prototypes "$(grep -c ');$' "$scratch/synopses.c")" \
		"$(find "$man/man3" -type f | wc -l)"
	"${CC:-cc}" -Iuser/include -Werror -fsyntax-only "$scratch/synopses.c"
}

test_a_page_has_arguments_errors_and_types() {
	expect page "$(render "$man/man3/rdmareg_region_create_attr.3")" \
		"$(printf '*%s' DESCRIPTION 'attr   the memory and options' ERRORS \
			'NULL and sets errno' EMSGSIZE TYPES 'struct rdmareg_region_attr {' \
			'uint64_t deadline_ms;' RDMAREG_ACCESS_REMOTE_READ)*"
	expect page "$(render "$man/man3/rdmareg_dgram_send.3")" '*Blocking operations*'
	expect page "$(render "$man/man3/rdmareg_region_lkey.3")" '!(*ERRORS*)'
}

test_every_reference_to_our_pages_leads_to_one() {
	local name section

	grep -ohE '\\fB(lib)?rdmareg[a-z_\\-]*\\fP\([0-9]?\)' "${pages[@]}" |
		sed 's/\\f.//g; s/\\-/-/g' | sort -u >"$scratch/references"
	while IFS='()' read -r name section _; do
		ls "$man/man$section/$name.$section" >/dev/null
	done <"$scratch/references"
}

test_the_command_has_the_commands_and_options_of_its_help() {
	local page=$man/man1/rdmareg.1 commands command

	commands=$(build/bin/rdmareg --help | help_terms Commands | first_words)
	same commands "$commands" "$(sed -n '/^\.SH COMMANDS/,/^\.SH/ s/^\.SS //p' "$page")"
	same 'rdmareg --help' "$(build/bin/rdmareg --help | help_terms Options | options)" \
		"$(tags "$page" OPTIONS | options)"
	for command in $commands; do
		same "rdmareg $command --help" \
			"$(build/bin/rdmareg "$command" --help | help_terms Options | options)" \
			"$(tags "$page" "$command" | options)"
	done
}

test_run_has_the_options_of_its_help() {
	same options "$(build/bin/rdmareg run --help | help_terms Options | options)" \
		"$(tags "$man/man1/rdmareg-run.1" OPTIONS | options)"
}

test_the_rig_has_the_options_statuses_and_variables_of_its_help() {
	local page=$man/man1/rdmareg-vm.1 help

	help=$(tools/vm/rdmareg-vm --help)
	same options "$(help_terms '  -' <<<"$help" | options)" \
		"$(tags "$page" OPTIONS | options)"
	same commands "$(help_terms Commands <<<"$help" | grep -oE 'rig-[a-z-]+')" \
		"$(tags "$page" 'COMMANDS IN THE GUEST' | first_words)"
	same statuses "$(help_terms Exit <<<"$help")" "$(tags "$page" 'EXIT STATUS')"
	same variables "$(help_terms Environment <<<"$help" | first_words)" \
		"$(tags "$page" ENVIRONMENT)"
}

test_the_device_has_every_parameter_and_ioctl() {
	local page=$man/man4/rdmareg.4

	same parameters "$(grep -rhoP '^module_param\w*\(\K\w+' kernel)" \
		"$(tags "$page" 'Module parameters')"
	same ioctls "$(grep -oP '^#define \K\w+(?= RDMAREG_IOC\()' include/uapi/linux/rdmareg.h)" \
		"$(grep -oP 'RDMAREG_IOC_\w+' "$page" | sort -u)"
}

test_a_program_copied_from_its_page_is_the_tested_one() {
	local source example page

	grep '^#example ' Documentation/man/*.in >"$scratch/examples"
	while read -r source example; do
		source=$(basename "${source%.in:*}")
		page=$(render "$man/man${source##*.}/$source" | tr -d ' \n')
		[[ $page == *"$(sed 1d "user/examples/$example.c" | tr -d ' \t\n')"* ]]
	done <"$scratch/examples"
}

run_tests
