#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# On the host: the ports' edits, and what building the ports says about a source that
# is not as they expect.
# shellcheck disable=SC2154,SC2317

cd "$(dirname "$(realpath "$0")")/../.." || exit
. tests/rig/tap.sh

kdir=$(tools/vm/fetch kernel 6.12)/build || exit
ksrc=$(tools/vm/fetch source 6.12) || exit

# fails PATTERN COMMAND...
fails() {
	local said status=0

	said=$("${@:2}" 2>&1) || status=$?
	expect 'the output' "$said" "$1"
	expect 'the status' "$status" 1
}

test_edits_find_their_places_by_name() {
	tests/ports/edits.py
}

test_a_change_that_does_not_apply_is_named() {
	cp -r "$ksrc" "$scratch/linux"
	sed -i s/nvme_rdma_map_sg_fr/nvme_rdma_register/ "$scratch/linux/drivers/nvme/host/rdma.c"
	fails '*nvme-rdma: the change "?*" does not apply: *nvme_rdma_map_sg_fr()*' \
		ports/prepare.py ports/nvme-rdma "$scratch/linux" "$scratch/out"
	[[ ! -e $scratch/out ]]
}

test_the_source_of_another_release_is_refused() {
	mkdir -p "$scratch/drivers"
	printf '%s\n' 'VERSION = 6' 'PATCHLEVEL = 12' 'SUBLEVEL = 0' >"$scratch/Makefile"
	fails '*is the source of Linux 6.12.0, but * is for Linux 6.12.*' \
		ports/build "$kdir" "$scratch"
}

test_bad_arguments_are_named() {
	fails '*is not a kernel build directory; set KDIR*' ports/build "$scratch" "$ksrc"
	fails "*is not a kernel's source; set KSRC*" ports/build "$kdir" "$scratch"
	fails "*there is no port named 'iser'" ports/build "$kdir" "$ksrc" iser
}

# Prints each run of four lines in the files, less white space and what any C file has.
runs_of_lines() {
	awk '{ gsub(/[ \t]/, "") }
	     FNR == 1 { a = b = c = "" }
	     length < 12 || /^#include/ { next }
	     { if (a != "") print a b c $0; a = b; b = c; c = $0 }' "$@" | sort -u
}

test_the_ports_quote_no_passage_of_the_drivers() {
	local drivers=("$ksrc"/{drivers/nvme/host/rdma.c,net/sunrpc/xprtrdma/*.[ch]})

	expect 'what both have' \
		"$(comm -12 <(runs_of_lines ports/*/*.{[ch],py}) <(runs_of_lines "${drivers[@]}"))" ''
}

run_tests
