# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
#
# The fuzz suite: every fuzzer runs for $DURATION seconds, all at the same time.

run_suite() {
	local logs=${LOGS:-build/fuzz-logs} seconds=${DURATION-60}
	local source name pid pids=() status=0

	(($# == 0)) || die "the fuzz suite takes no names"
	[[ $seconds =~ ^[1-9][0-9]{0,6}$ ]] || die "the duration must be a number of seconds"
	export RDMAREG_TEST_SECONDS=$seconds RDMAREG_TEST_SEED=${RDMAREG_TEST_SEED:-$EPOCHSECONDS}
	rm -rf "$logs"
	mkdir -p "$logs"
	echo "fuzzing for $seconds s with RDMAREG_TEST_SEED=$RDMAREG_TEST_SEED"

	boot "${kernels[-1]}" --timeout $((seconds + 600)) --log "$logs/kernel.log" \
		-- tests/runner/guest/fuzz >"$logs/guest.tap" 2>&1 &
	pids+=($!)
	for source in tests/fuzz/host/*.c; do
		name=${source##*/}
		env --default-signal=INT nice -n 10 "build/${source%.c}" \
			>"$logs/${name%.c}.tap" 2>&1 &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid" || status=1
	done
	grep -hvE '^(TAP version|1\.\.)' "$logs"/*.tap
	return "$status"
}
