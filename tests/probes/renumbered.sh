#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# On the host: the modules build against the headers of Linux 6.12 when those claim to
# be 5.14, as a vendor's headers would, and the result passes its tests in a 6.12 guest.
# shellcheck disable=SC2154,SC2317

cd "$(dirname "$(realpath "$0")")/../.." || exit
. tests/rig/tap.sh

kernel=$(tools/vm/fetch kernel 6.12) || exit
release=$(<"$kernel/release")

# The release string stays, because the guest loads only modules that have its own.
renumber() {
	local entry version=$1/include/generated/uapi/linux/version.h

	mkdir "$1"
	for entry in "$kernel"/build/{*,.config,.kernelvariables}; do
		[[ $entry == */include ]] || ln -s "$entry" "$1"
	done
	cp -r "$kernel/build/include" "$1"
	sed -i -E -e "s/(VERSION_CODE) .*/\1 $((5 << 16 | 14 << 8))/" \
		-e 's/(MAJOR) .*/\1 5/; s/(PATCHLEVEL) .*/\1 14/; s/(SUBLEVEL) .*/\1 0/' "$version"
}

test_a_tree_with_an_old_number_passes_the_region_tests() {
	local out=build/$release/renumbered

	renumber "$scratch/build"
	# This flag fails the build unless the compiler sees the old number.
	echo '#include <linux/version.h>
		_Static_assert(LINUX_VERSION_CODE == KERNEL_VERSION(5, 14, 0), "");' >"$scratch/is-5.14.h"
	scripts/build-modules -T -o renumbered "$scratch/build" W=1e \
		KCFLAGS="-include $scratch/is-5.14.h"
	cp "build/$release/rdmareg_publisher.ko" "$out"
	mkdir "$scratch/logs"
	tools/vm/rdmareg-vm --kernel 6.12 --memory 6G --module "$out/rdmareg.ko" \
		--output "$scratch/logs" --timeout 800 -- tests/runner/guest/default \
		"$scratch/logs" build/tests/selftests/{region,mapping,access,window,watch}
	grep -q '^passed' "$scratch/logs/results"
	expect failures "$(sed -n '/^failed/p' "$scratch/logs/results")" ''
}

run_tests
