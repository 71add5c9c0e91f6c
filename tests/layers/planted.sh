#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# On the host: scripts/check-layers.py passes a small tree whose includes and calls
# point one way, and reports each mistake that is planted in that tree.
# shellcheck disable=SC2154,SC2317

cd "$(dirname "$(realpath "$0")")/../.." || exit
. tests/rig/tap.sh

# add_include FILE HEADER
add_include() {
	echo "#include \"$2\"" >>"$scratch/$1"
}

# add_function FILE NAME [CALLEE]
add_function() {
	printf 'void %s(void)\n{\n\t%s;\n}\n' "$2" "${3:+$3()}" >>"$scratch/$1"
}

make_tree() {
	mkdir -p "$scratch"/{kernel/{base,mr,ah},user/cache,samples}
	touch "$scratch"/{kernel/{base/domain,mr/{pin,region}},samples/driver}.h
	add_function kernel/base/domain.c domain_get
	add_function kernel/ah/route.c route_find domain_get
	add_function kernel/mr/pin.c pin_pages domain_get
	add_include kernel/mr/region.h pin.h
	add_function kernel/mr/region.c region_create pin_pages
	add_function user/cache/tree.c tree_find
	add_function user/cache/miss.c miss_handle tree_find
	add_include samples/driver.c driver.h
}

# reports STATUS PATTERN...: the output matches every pattern.
reports() {
	local said pattern status=0

	said=$(scripts/check-layers.py "$scratch" 2>&1) || status=$?
	for pattern in "${@:2}"; do
		expect 'the output' "$said" "$pattern"
	done
	expect status "$status" "$1"
}

test_a_tree_with_no_mistake_passes() {
	make_tree
	reports 0 ''
}

test_an_include_cycle_fails() {
	make_tree
	add_include kernel/mr/pin.h region.h
	reports 1 'cycle: *kernel/mr/pin.h includes region.h*'
}

test_a_call_cycle_fails() {
	make_tree
	add_function kernel/mr/pin.c pin_again region_create
	reports 1 'cycle: *pin.c uses region_create*' '*region.c uses pin_pages*'
}

test_a_call_cycle_in_the_cache_fails() {
	make_tree
	add_function user/cache/tree.c tree_fill miss_handle
	reports 1 'cycle: *tree.c uses miss_handle*' '*miss.c uses tree_find*'
}

test_a_call_into_a_forbidden_folder_fails() {
	make_tree
	add_function kernel/ah/route.c route_pin pin_pages
	reports 1 'layers: kernel/ah/route.c uses pin_pages, but ah/ may not use kernel/mr/'
}

test_an_include_from_a_higher_folder_fails() {
	make_tree
	add_include kernel/base/error.c ../mr/pin.h
	reports 1 'layers: kernel/base/error.c includes ../mr/pin.h, but base/ may not use *'
}

test_a_sample_that_includes_a_private_header_fails() {
	make_tree
	add_include samples/driver.c ../kernel/base/domain.h
	reports 1 'samples/driver.c includes ../kernel/base/domain.h, but a sample sees only *'
}

run_tests
