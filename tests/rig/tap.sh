# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Runs every function named test_* and prints TAP. A test fails at its first
# failing command, and has a directory of its own in $scratch.

# expect WHAT ACTUAL PATTERN
expect() {
	# shellcheck disable=SC2053
	[[ $2 == $3 ]] && return
	printf '%s is:\n%s\nexpected:\n%s\n' "$1" "$2" "$3"
	return 1
}

run_tests() {
	local tests test name number=0 status failed=0
	local count_held=$PWD/build/tests/tools/held held=''

	# In the guest, each test must give back all that it took.
	[[ -z ${RDMAREG_MODULE_DIR-} ]] || held=$("$count_held") || return
	mapfile -t tests < <(compgen -A function test_)
	echo "1..${#tests[@]}"
	for test in "${tests[@]}"; do
		scratch=$(mktemp -d /tmp/rdmareg-rig.XXXXXX)
		(
			set -eE
			trap 'echo "failed at line $LINENO: $BASH_COMMAND"' ERR
			"$test"
		) >"$scratch.log" 2>&1
		status=$?
		[[ -z $held ]] || "$count_held" "$held" >>"$scratch.log" 2>&1 || status=1
		name=${test#test_}
		if ((status)); then
			sed 's/^/# /' "$scratch.log"
			printf 'not '
			failed=1
		fi
		name=${name//_/ }
		[[ ! -e $scratch.skip ]] || name+=" # SKIP $(<"$scratch.skip")"
		echo "ok $((++number)) $name"
		rm -rf "$scratch" "$scratch".{log,skip}
	done
	return "$failed"
}

# skip REASON: ends the test.
skip() {
	echo "$1" >"$scratch.skip"
	exit 0
}
