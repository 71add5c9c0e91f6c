#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# On the host: kernel/compat/probe tells a missing feature from a broken toolchain,
# Kbuild keeps its results, and a kernel with backports is taken for an unknown one.
# shellcheck disable=SC2154,SC2317

cd "$(dirname "$(realpath "$0")")/../.." || exit
. tests/rig/tap.sh

# probe COMPILER [FLAG]...: probes a small header, and sets said and status.
probe() {
	cat >"$scratch/api.h" <<-'END'
		struct thing { int old; };
		void call(int *argument);
		static inline void __attribute__((deprecated)) shunned(void) {}
		#define USE_NEW(thing) ((thing)->new)
	END
	{
		echo '#include "api.h"'
		printf 'void has_%s(struct thing *t)\n{\n\t%s;\n}\n' \
			function 'absent()' member '(void)t->old' \
			member_too '(void)t->new' warning 'shunned()' \
			macro '(void)USE_NEW(t)' type 'call(t)' number 'call(1)' \
			count 'call(&t->old, 0)' call 'call(&t->old)'
	} >"$scratch/probes.c"
	status=0
	said=$(kernel/compat/probe "$scratch/probes.c" "$scratch/out/probes.h" "$@" 2>&1) ||
		status=$?
}

gives_up() {
	expect 'the output' "$said" "$1"
	expect 'the status' "$status" 1
	[[ ! -e $scratch/out/probes.h ]]
}

test_each_kind_of_missing_feature_is_found_and_no_other() {
	local flags

	# The second set stops at the first error, as a compiler may after too many.
	for flags in -Werror -fmax-errors=1; do
		probe gcc -I"$scratch" "$flags"
		expect 'the output' "$said" ''
		expect 'the results' "$(cut -d_ -f3- "$scratch/out/probes.h" | xargs)" \
			"FUNCTION 0 MEMBER 1 MEMBER_TOO 0 WARNING 1 MACRO 0 TYPE 0 NUMBER 0 COUNT 0 CALL 1"
	done
}

test_a_missing_compiler_stops_the_build() {
	probe rdmareg-no-such-gcc
	gives_up '*rdmareg-no-such-gcc*cannot probe*do not work'
}

test_a_flag_that_the_compiler_lacks_stops_the_build() {
	probe gcc -I"$scratch" -fno-such-flag
	gives_up '*-fno-such-flag*cannot probe*do not work'
}

test_a_missing_header_stops_the_build() {
	probe gcc
	gives_up '*probes.c:1:*api.h*cannot probe*do not work'
}

test_an_error_in_a_header_stops_the_build() {
	probe gcc -I"$scratch" -Dthing=1
	gives_up '*api.h:1:*cannot probe*do not work'
}

test_a_compiler_that_accepts_anything_stops_the_build() {
	probe true
	gives_up '*cannot probe*a function that does not exist'
}

test_kbuild_probes_again_only_after_a_change() {
	local kdir header=kernel/compat/rdma-probes.h

	kdir=$(tools/vm/fetch kernel 6.12)/build
	cp -r Kbuild kernel "$scratch"
	touch "$scratch/vendor.h"
	# The Kbuild's goal is the header, in place of the modules.
	echo "obj-m :="$'\n'"always-y := $header" >>"$scratch/Kbuild"
	build() {
		env -u MAKEFLAGS make -C "$kdir" M="$scratch" "$@" modules | grep -c PROBE || true
	}
	expect 'probes at first' "$(build KCFLAGS="-include $scratch/vendor.h")" 1
	grep -x '#define RDMAREG_HAS_REG_MR_DMAH 0' "$scratch/$header"
	grep -x '#define RDMAREG_HAS_ERDMA_ID 1' "$scratch/$header"
	expect 'probes with no change' "$(build KCFLAGS="-include $scratch/vendor.h")" 0
	touch "$scratch/vendor.h"
	expect 'probes after a change' "$(build KCFLAGS="-include $scratch/vendor.h")" 1
}

# drivers_version MAJOR MINOR [MACRO]...: evaluates RDMAREG_DRIVERS_VERSION.
drivers_version() {
	local macros=("${@:3}")

	mkdir -p "$scratch"/{linux,rdma}
	touch "$scratch"/{linux/{slab,version},rdma/ib_verbs,rdma-probes}.h
	echo RDMAREG_DRIVERS_VERSION |
		gcc -E -P -I"$scratch" -imacros kernel/compat/rdma.h "${macros[@]/#/-D}" \
			"-DLINUX_VERSION_CODE=$(($1 * 100 + $2))" \
			'-DKERNEL_VERSION(a,b,c)=(a * 100 + b)' - | xargs
}

test_the_version_of_backported_drivers_is_unknown() {
	local flags=RDMAREG_HAS_KERNEL_CAP_FLAGS flush=RDMAREG_HAS_FLUSH_ACCESS

	expect 5.10 "$(drivers_version 5 10)" 510
	expect 6.1 "$(drivers_version 6 1 $flags)" 601
	expect 6.12 "$(drivers_version 6 12 $flags $flush)" 612
	expect '5.14 with backports' "$(drivers_version 5 14 $flags)" 0
	expect '6.1 with backports' "$(drivers_version 6 1 $flags $flush)" 0
	expect '6.12 with backports' "$(drivers_version 6 12 RDMAREG_HAS_REG_MR_DMAH)" 0
	expect RHEL "$(drivers_version 6 12 RHEL_RELEASE_CODE)" 0
	expect OFED "$(drivers_version 6 12 RDMAREG_OFED)" 0
}

run_tests
