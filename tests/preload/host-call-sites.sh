#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# On the host: how the preloaded library names a caller with a glibc before 2.35.
# shellcheck disable=SC2154,SC2317

cd "$(dirname "$(realpath "$0")")/../.." || exit
. tests/rig/tap.sh

test_a_call_site_is_named_once_and_again_when_its_library_is_replaced() {
	seq 20000 >"$scratch/libfabric.so.1"
	seq 5 20000 >"$scratch/lib other.so"
	build/tests/preload/call-sites "$scratch/libfabric.so.1" "$scratch/lib other.so"
}

run_tests
