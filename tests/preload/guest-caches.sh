#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# In the guest: what the preloaded library does to the caches of UCX and libfabric,
# judged by their keys. The steps are in scenario.c. tests/adoption moves the bytes.

. "$(dirname "$0")/../selftests/lib/command.sh"

plugins=build/tests/preload/plugins
declare -A settings=([ucx]=ucx [libfabric]=ofi) title=([ucx]=UCX [libfabric]=libfabric)
under=(rdmareg run)
binding=

# steps LIBRARY STEP...
steps() {
	run 0 rig-hpc "${settings[$1]}" "${under[@]}" build/tests/preload/scenario \
		"$binding$plugins/$1.so" "${@:2}"
}

# warned PATTERN: once, and of nothing else.
warned() {
	expect errors "$err" "rdmareg run: scenario\[*\]: warning: $1"
	expect lines "$(wc -l <<<"$err")" 1
}

test_without_rdmareg_run_both_caches_go_stale() {
	under=()
	steps ucx stale
	steps libfabric stale
}

test_a_change_drops_the_entry_and_a_harmless_event_does_not() {
	under=(rdmareg run --verbose)
	for library in ucx libfabric; do
		steps $library fresh harmless zero-page close
		expect report "$err" "rdmareg run: scenario\[+([0-9])\]: protected \
${title[$library]} +([0-9.]): [1-9]*([0-9]) registrations watched, 2 stale entries caught"
	done
}

test_threads() {
	[[ $(uname -r) != 5.10.* ]] || skip "this kernel's rxe repeats a key after 15 registrations"
	for library in ucx libfabric; do
		steps $library threads
		expect errors "$err" ''
	done
}

test_two_caches_fork_and_exec() {
	for library in ucx libfabric; do
		steps $library two-caches fork exec
		expect errors "$err" ''
		expect 'the descriptors after exec' "$out" '!(*rdmareg-watch*)'
	done
}

test_a_thread_waits_for_another_that_is_telling_ucx_of_its_change() {
	steps ucx overtake
}

test_a_full_table_evicts_and_leaves_nothing_stale() {
	export RDMAREG_RUN_WATCHES=16
	steps ucx many behind-the-back fresh threads
	expect errors "$err" ''
	steps libfabric many fresh threads
	expect errors "$err" ''
}

test_a_closed_descriptor_ends_caching() {
	for library in ucx libfabric; do
		steps $library lose-descriptor uncached
		warned "the program closed *; ${title[$library]} will cache no more *"
	done
}

test_without_a_watch_table_nothing_is_cached() {
	local limit=/sys/module/rdmareg_watch/parameters/max_user_kmem

	afterwards "echo $(<$limit) >$limit"
	echo 65536 >$limit
	under=("${as_user[@]}" rdmareg run)
	for library in ucx libfabric; do
		steps $library uncached
		warned "cannot watch memory: *; ${title[$library]} will cache no registration"
	done
}

test_an_unknown_call_of_ucx_ends_caching() {
	steps ucx load-future uncached
	warned 'future.so uses ucp_future_send_nbx(), * UCX will cache no registration'
}

test_calls_around_the_wrappers_are_reported() {
	steps ucx open-around uncached
	warned 'UCX is called around the wrappers*; it will cache no registration'
	binding=deep:
	steps ucx uncached
	warned 'UCX is called around the wrappers*; it will cache no registration'
	under=(rdmareg run --verbose)
	steps libfabric stale
	expect report "$err" '*: protected nothing: *'
}

test_libfabrics_choice_of_monitor_is_overridden_unless_it_is_none() {
	FI_MR_CACHE_MONITOR=memhooks RDMAREG_RUN_WATCHES=$'1\n' steps libfabric fresh
	warned "RDMAREG_RUN_WATCHES is '1?x0a', not a number *"
	FI_MR_CACHE_MONITOR=disabled steps libfabric uncached
	expect errors "$err" ''
}

run_tests
