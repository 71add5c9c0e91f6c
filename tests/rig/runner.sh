#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# On the host: tests/runner/tap lets no broken program pass, and SPLIT leaves none out.

. "$(dirname "$0")/tap.sh"

# gives SCRIPT RESULTS
gives() {
	printf '#!/bin/sh\n%s\n' "$1" >"$scratch/p"
	chmod +x "$scratch/p"
	: >"$scratch/results"
	tests/runner/tap "$scratch/results" "$scratch/p"
	expect results "$(paste -sd'|' "$scratch/results")" "$2"
}

test_each_result_is_counted() {
	gives 'echo 1..3; echo ok 1 a; echo not ok 2 b; echo "ok 3 c # SKIP why"; exit 1' \
		'passed p: a|failed p: b|skipped p: c # SKIP why'
}

test_a_crash_fails() {
	gives 'echo 1..1; echo ok 1 a; kill -USR1 $$' '*|failed p: was killed by signal 10'
}

test_a_bad_status_fails() {
	gives 'echo 1..1; echo ok 1 a; exit 3' '*|failed p: exited with status 3'
}

test_a_program_with_no_test_fails() {
	gives 'echo 1..0' 'failed p: ran no test*'
}

test_a_wrong_or_missing_plan_fails() {
	gives 'echo 1..2; echo ok 1 a' '*|failed p: planned 2 tests and ran 1'
	gives 'echo ok 1 a' '*|failed p: planned no tests and ran 1'
}

test_bailing_out_fails() {
	gives 'echo 1..1; echo ok 1 a; echo "Bail out!"' '*|failed p: bailed out'
}

test_a_skip_with_no_reason_fails() {
	gives 'echo 1..1; echo "ok 1 a # SKIP"' 'failed p: *no reason*'
}

test_a_slow_program_fails() {
	RDMAREG_TEST_TIMEOUT=1 gives 'sleep 60' 'failed p: timed out after 1 s'
}

test_a_reset_that_fails_or_sticks_ends_the_run() {
	local reset

	printf '#!/bin/sh\necho 1..1; echo ok 1 a\n' >"$scratch/p"
	for reset in false 'exec sleep 5 >/dev/null 2>&1'; do
		printf '#!/bin/sh\n%s\n' "$reset" >"$scratch/reset"
		chmod +x "$scratch"/{p,reset}
		: >"$scratch/results"
		RDMAREG_TEST_TIMEOUT=2 RDMAREG_TEST_RESET=$scratch/reset \
			tests/runner/tap "$scratch/results" "$scratch"/{p,p}
		expect results "$(paste -sd'|' "$scratch/results")" \
			'passed p: a|failed p: left the guest beyond repair, so no more is run'
	done
}

test_guests_that_share_programs_run_each_once_even_if_names_repeat() {
	local dir

	mkdir "$scratch"/{a,b,claims}
	: >"$scratch/results"
	for dir in a b; do
		printf '#!/bin/sh\necho 1..1; echo ok 1 %s\n' $dir >"$scratch/$dir/p"
		chmod +x "$scratch/$dir/p"
	done
	RDMAREG_TEST_CLAIMS=$scratch/claims tests/runner/tap "$scratch/results" "$scratch"/{a,b,a}/p
	expect results "$(paste -sd'|' "$scratch/results")" 'passed p: a|passed p: b'
}

# chosen SPLIT KERNEL: prints what the ordinary guest of that kernel would run.
chosen() {
	SPLIT=$1 bash -c 'kernels=(6.1 6.12); . tests/runner/select.sh
		select_programs region cli ping; programs_for main "$1"' - "$2" |
		xargs basename -a | xargs
}

test_a_split_program_runs_on_exactly_one_kernel() {
	expect 6.1 "$(chosen '' 6.1)" 'region cli.sh ping.sh'
	expect 6.12 "$(chosen '' 6.12)" 'region cli.sh ping.sh'
	expect 'split, 6.1' "$(chosen 1 6.1)" 'region cli.sh'
	expect 'split, 6.12' "$(chosen 1 6.12)" 'region ping.sh'
}

run_tests
