#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# On the host: the preloaded library wraps every call of the installed UCX that takes a
# buffer. UCX_PREFIX names another installation than the system's.
# shellcheck disable=SC2154,SC2317

cd "$(dirname "$(realpath "$0")")/../.." || exit
. tests/rig/tap.sh

list=user/preload/ucx-calls.def
library=build/lib/librdmareg-preload.so
headers=${UCX_PREFIX:-/usr}/include

# finds SED-SCRIPT MESSAGE: in a list that the script has spoilt.
finds() {
	sed "$1" $list >"$scratch/list"
	expect faults "$(tests/preload/ucx-calls.py "$scratch/list" "$headers" 2>&1 || echo .)" "$2"$'\n.'
}

test_every_call_that_takes_a_buffer_is_wrapped() {
	tests/preload/ucx-calls.py $list "$headers"
}

test_a_gap_in_the_list_is_found() {
	finds '/ ucp_put_nbx,/d' 'ucp_put_nbx is not listed'
	finds 's/.* ucp_get_nbi,.*/HARMLESS(ucp_get_nbi)/' 'ucp_get_nbi takes a buffer*'
	finds '/ ucp_tag_send_nbx,/s/uint64_t/uint32_t/' 'ucp_tag_send_nbx * wrong types'
}

test_the_library_exports_the_wrappers_and_needs_only_libc() {
	diff <(nm -D --defined-only $library | grep -o 'ucp_\w*' | sort) \
		<({ grep ^WRAPPED $list && echo ucp_init_version; } | grep -o 'ucp_\w*' | sort)
	expect libraries "$(objdump -p $library | awk '$1 == "NEEDED" && $2 !~ /^ld/ { print $2 }')" \
		libc.so.6
}

run_tests
