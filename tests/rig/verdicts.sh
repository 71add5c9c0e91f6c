#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# On the host: each way for a run to go wrong fails it, and is named.
# shellcheck disable=SC2016

. "$(dirname "$0")/lib.sh"

faulty=$PWD/build/$(<"$kernel_dir/release")/rig/rig_faulty.ko
tools/vm/kbuild-aside tests/rig/module "$kernel_dir/build" "${faulty%/*}" || exit
fault='echo "$0" >/sys/module/rig_faulty/parameters/fault'

test_arguments_and_paths_survive() {
	local dir="$scratch/it's a, \"dir\"" args=('a  b' '' "'" '"$x`' $'1\n2' '*')

	mkdir "$dir"
	cp "$faulty" "$dir/a module.ko"
	cd "$dir" || return
	export RDMAREG_TEST_DMA=', which only --dma may set'
	ends_with 0 ok --module 'a module.ko' --output 'out put' --log 'a log' -- \
		sh -c 'test -d /sys/module/rig_faulty && echo "$PWD$RDMAREG_TEST_DMA" &&
		       echo oh >/dev/stderr &&
		       printf "<%s>" "$@" >"$RDMAREG_OUTPUT/args"; sleep 999 &' \
		sh "${args[@]}"
	expect output "$out" "$dir"
	expect errors "$err" '*oh*'
	cmp 'out put/args' <(printf '<%s>' "${args[@]}")
	grep 'rdmareg-vm: started' 'a log'
}

test_a_failure_keeps_its_status() {
	ends_with 7 'failure: *status 7' -- sh -c 'exit 7'
}

test_a_warning_is_a_splat() {
	ends_with 122 'splat: WARNING*rig_faulty*' --module "$faulty" -- \
		sh -c "$fault" warn
}

test_a_hang_dumps_the_tasks() {
	ends_with 124 'hang: *' --timeout 2 -- sleep 999
	expect dump "$err" '*task:sleep*nanosleep*'
}

test_a_kernel_that_keeps_stalling_is_not_waited_for() {
	local stall='echo unregister_netdevice: waiting for rr0 >/dev/kmsg'

	ends_with 124 'hang: the command kept stalling: unregister_netdevice*' -- \
		sh -c "$stall; $stall; $stall; sleep 999"
	expect dump "$err" '*task:sleep*nanosleep*'
}

test_what_is_left_after_unload_is_a_leak() {
	ends_with 123 'leak: *' --module "$faulty" -- sh -c \
		'for f in pd pin charge hold; do sh -c "$0" $f; done' "$fault"
	expect leaks "$err" '*rxe0: pd 2, was 1*'
	expect leaks "$err" '*pinned pages 1, was 0*'
	expect leaks "$err" '*cgroup * hca_object 1, was 0*'
	expect leaks "$err" '*module rig_faulty will not unload*'
}

test_objects_left_in_a_slab_cache_are_a_leak() {
	ends_with 123 'leak: *bjects*' --module "$faulty" -- sh -c "$fault" slab
}

if [[ $kernel == debug ]]; then
	test_lost_memory_is_a_leak() {
		ends_with 123 'leak: kmemleak finds @(12[5-9]|1[3-9][0-9]|200) objects*' \
			--module "$faulty" -- sh -c "$fault" memory
	}

	test_a_use_after_free_is_a_splat() {
		ends_with 122 'splat: BUG: KASAN: slab-use-after-free*' \
			--module "$faulty" -- sh -c "$fault" freed
	}

	test_a_lock_inversion_is_a_splat() {
		ends_with 122 'splat: WARNING: possible circular locking*' \
			--module "$faulty" -- sh -c "$fault" locks
	}
fi

test_bad_usage_is_a_rig_error() {
	ends_with 125 'rig error: no command*'
	ends_with 125 'rig error: unknown option*' --fast -- true
	ends_with 125 'rig error: unknown kernel*' --kernel 2.6 -- true
	ends_with 125 'rig error: --timeout needs*' --timeout soon -- true
	ends_with 125 'rig error: --icount needs*' --icount --cpus 2 -- true
	ends_with 125 'rig error: --gdb needs*' --gdb 65536 -- true
	ends_with 125 'rig error: --shell takes no command' --shell -- true
	ends_with 125 'rig error: --shell needs a terminal' --shell
	ends_with 125 'rig error: no module file or directory*' --module none.ko -- true
	ends_with 125 'rig error: * not a kernel module' --module Makefile -- true
}

run_tests
