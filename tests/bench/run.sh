#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# What "rdmareg run" costs: each program runs with it and without it.
set -euo pipefail
shopt -s inherit_errexit

UCX_TARGET=50 # instructions added to a call
LIBFABRIC_TARGET=1.25
NETPIPE_TARGET=1.02

unit=${RDMAREG_TEST_CLOCK/time/ns}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

die() {
	echo "run: $*" >&2
	exit 1
}

# table TITLE COMPARISON: the columns are those of lib/report.c.
table() {
	printf '\n%s (%s)\n' "$1" "$unit"
	printf '  %-26s %12s %12s %8s  %s\n' '' 'rdmareg run' without "$2" target
}

# row LABEL WITH WITHOUT ratio|added [TARGET]
row() {
	awk -v label="$1" -v with="$2" -v without="$3" -v how="$4" -v target="${5-}" 'BEGIN {
		if (with <= 0 || without <= 0)
			exit 1
		figure = how == "ratio" ? with / without : with - without
		printf "  %-26s %12.0f %12.0f ", label, with, without
		printf how == "ratio" ? "%8.4f  " : "%8.0f  ", figure
		print target == "" ? "none" : "<= " target (figure <= target ? " met" : " MISSED")
	}' || die "$1: '$2' and '$3' are not costs"
}

# protecting LIBRARY COMMAND...: the command must report that the library was
# protected, or its figure would be that of a run without us.
protecting() {
	"${@:2}" 2>"$scratch/errors" &&
		grep -q ": protected $1 .*: [1-9][0-9]* registrations" "$scratch/errors" &&
		! grep -q warning: "$scratch/errors" && return
	die "$1 was not protected: $(<"$scratch/errors")"
}

compare_ucx_calls() {
	local calls=(ucp_put_nbx ucp_tag_send_nbx ucp_tag_recv_nbx) costs with without i
	local program=build/tests/bench/callers/ucp target=$UCX_TARGET
	local -x UCX_TLS=self,rc_verbs,ud_verbs

	[[ $unit == instructions ]] || target=''
	costs=$(rig-hpc ucx $program)
	read -ra without <<<"$costs"
	costs=$(protecting UCX rig-hpc ucx rdmareg run --verbose $program)
	read -ra with <<<"$costs"

	table 'A UCX call for 8 bytes, when no mapping has changed' added
	for i in "${!calls[@]}"; do
		row "${calls[i]}" "${with[i]}" "${without[i]}" added "$target"
	done
}

compare_libfabric_hits() {
	local program=build/tests/bench/caches/libfabric entries with without

	# This program ends in _exit() and so gives no report. The last change, a
	# truncation, is one that libfabric's default monitor misses.
	[[ $($program change 10) == 'stale ' && $(rdmareg run $program change 10) == 'fresh ' ]] ||
		die 'libfabric was not protected'

	table 'A libfabric hit, fi_mr_reg() plus fi_close()' ratio
	for entries in 1 10000; do
		without=$($program hit $entries)
		with=$(rdmareg run $program hit $entries)
		row "a cache of $entries" "${with% }" "${without% }" ratio $LIBFABRIC_TARGET
	done
}

# netpipe ucx|ofi FILE [PREFIX]...: each line of FILE has a size, a rate and the
# seconds that one message took in the best of three trials.
netpipe() {
	rig-mpirun "$1" -np 2 "${@:3}" NPopenmpi -n 20 -p 0 -u 65536 -o "$2" >/dev/null
}

# messages FILE LARGEST: the geometric mean cost of a message, over the sizes up to
# LARGEST. In a sum, how the two ranks took turns on the largest would hide the rest.
messages() {
	awk -v largest="$2" '$1 <= largest { sum += log($3 * 1e9); sizes++ }
		END { printf "%.0f", exp(sum / sizes) }' "$1"
}

# compare_netpipe ucx|ofi LIBRARY [LABEL]
compare_netpipe() {
	local with=$scratch/with without=$scratch/without kib

	netpipe "$1" "$without" 2>"$scratch/errors" || die "NetPIPE failed: $(<"$scratch/errors")"
	protecting "$2" netpipe "$1" "$with" rdmareg run --verbose
	for kib in 1 64; do
		row "${3-$2}, up to $kib KiB" "$(messages "$with" $((kib << 10)))" \
			"$(messages "$without" $((kib << 10)))" ratio $NETPIPE_TARGET
	done
}

compare_ucx_calls
compare_libfabric_hits
table 'NetPIPE over Open MPI, one message' ratio
compare_netpipe ucx UCX
# By default a waiting rank polls UCX 100 times before it gives up the one CPU.
OMPI_MCA_opal_common_ucx_progress_iterations=1 compare_netpipe ucx UCX 'UCX, 1 poll'
compare_netpipe ofi libfabric
