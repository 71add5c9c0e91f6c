#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Finding OFED, and building for its ib_core with make, DKMS and kernel.mk. The OFED is
# the one of fetch-stand-in.
# shellcheck disable=SC2154,SC2317

cd "$(dirname "$(realpath "$0")")/../.." || exit
. tests/rig/tap.sh
. tests/install/dkms.sh

unset OFED_DIR OFED_ROOT
export KCFLAGS=-g0
kernel=$(tools/vm/fetch kernel 6.12) && root=$(tests/ofed/fetch-stand-in) || exit
release=$(<"$kernel/release")
ofed=$(realpath "$root/usr/src/ofa_kernel/default")

# install_in DESTDIR VARIABLE...
install_in() {
	env -i PATH="$PATH" KCFLAGS="$KCFLAGS" make -s install DESTDIR="$1" \
		KDIR="$kernel/build" "${@:2}"
}

# The directory that is chosen under $scratch, less that prefix.
found() {
	local answer

	answer=$(OFED_ROOT=$scratch packaging/find-ofed "$kernel/build")
	answer=${answer%% *}
	echo "${answer#"$scratch"/usr/src/}"
}

# plant DIRECTORY: the least that passes for OFED's directory.
plant() {
	mkdir -p "$scratch/usr/src/$1/include/rdma"
	touch "$scratch/usr/src/$1"/{Module.symvers,include/rdma/ib_verbs.h}
}

# An OFED against which rdmareg.ko cannot be built.
plant_misfit() {
	plant misfit
	echo '#error this ib_core is too different' \
		>"$scratch/usr/src/misfit/include/rdma/rdma_cm.h"
	echo '#include_next <rdma/ib_verbs.h>' >"$scratch/usr/src/misfit/include/rdma/ib_verbs.h"
}

test_each_layout_is_found_for_its_own_kernel_only() {
	local place

	plant ofa_kernel/x86_64/5.14.0-1
	plant "ofa_kernel/aarch64/$release"
	plant ofa_kernel/default
	echo KVERSION=5.14.0-1 >"$scratch/usr/src/ofa_kernel/default/configure.mk.kernel"
	expect 'the choice' "$(found)" none

	mkdir -p "$scratch"/lib/modules/{5.14.0-1/extra,"$release"/weak-updates}/ofa/drivers/infiniband/core
	place=ofa/drivers/infiniband/core/ib_core.ko
	touch "$scratch/lib/modules/5.14.0-1/extra/$place"
	ln -s "$scratch/lib/modules"/{5.14.0-1/extra,"$release"/weak-updates}/"$place"
	expect 'the choice' "$(found)" ofa_kernel/x86_64/5.14.0-1

	echo "KVERSION=$release" >"$scratch/usr/src/ofa_kernel/default/configure.mk.kernel"
	expect 'the choice' "$(found)" ofa_kernel/default
	for place in ofa_kernel{,-dkms/x86_64,/x86_64}/"$release"; do
		plant "$place"
		expect 'the choice' "$(found)" "$place"
	done
	expect 'the choice' "$(OFED_DIR=none found)" none
	expect 'the choice' "$(OFED_DIR=$scratch/usr/src/ofa_kernel/default found)" ofa_kernel/default
}

test_a_wrong_directory_is_refused() {
	local said

	said=$(install_in "$scratch/stage" OFED_DIR="$scratch" 2>&1) && false
	expect 'the message' "$said" "*$scratch has no Module.symvers; set OFED_DIR to*"
	touch "$scratch/Module.symvers"
	said=$(install_in "$scratch/stage" OFED_DIR="$scratch" 2>&1) && false
	expect 'the message' "$said" "*$scratch has no include/rdma/ib_verbs.h;*"
	said=$(install_in "$scratch/stage" OFED_DIR=ofed 2>&1) && false
	expect 'the message' "$said" "*must be \"none\" or an absolute path*'ofed'*"
	[[ ! -e $scratch/stage ]]
}

# modpost meets each of ib_core's symbols twice, and has changed how it treats that.
test_the_symbol_versions_of_OFED_prevail_on_each_kernel() {
	local version kdir module

	plant other
	echo '#include_next <rdma/ib_verbs.h>' >"$scratch/usr/src/other/include/rdma/ib_verbs.h"
	for version in 5.10 6.1 6.12; do
		kdir=$(tools/vm/fetch kernel "$version")/build module=$scratch/$version
		awk -F '\t' -v OFS='\t' '$3 ~ /ib_core$/ { $1 = "0x12345678"; $3 = "/ofed/" $3; print }' \
			"$kdir/Module.symvers" >"$scratch/usr/src/other/Module.symvers"
		mkdir "$module"
		cp kernel/compat/ofed.mk "$module"
		# shellcheck disable=SC2016
		printf '%s\n' 'obj-m := user.o' 'include $(src)/ofed.mk' >"$module/Kbuild"
		printf '%s\n' '#include <linux/module.h>' '#include <rdma/ib_verbs.h>' \
			'void *used = ib_register_client;' 'MODULE_LICENSE("GPL");' >"$module/user.c"
		tools/vm/kbuild-aside "$module" "$kdir" "$module.out" OFED_DIR="$scratch/usr/src/other"
		expect "the versions on $version" \
			"$(/sbin/modprobe --dump-modversions "$module.out/user.ko")" \
			'*0x12345678?ib_register_client*'
	done
}

test_only_the_module_that_was_built_for_the_second_core_works_beside_it() {
	local stage=$scratch/ofed

	install_in "$scratch/ordinary" OFED_ROOT="$root" OFED_DIR=none
	install_in "$stage" OFED_ROOT="$root"

	# kernel.mk is not told where OFED is. A module may name its symbols itself.
	cp -r tests/install/foreign "$scratch"
	env -u MAKEFLAGS make -s -C "$kernel/build" M="$scratch/foreign" \
		-I "$stage/usr/local/include" INSTALL_MOD_PATH="$stage" \
		KBUILD_EXTRA_SYMBOLS="$root/usr/src/ofa_kernel/default/Module.symvers" \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules
	chmod 755 "$scratch"
	tools/vm/rdmareg-vm --kernel 6.12 -- tests/ofed/guest "$root" "$scratch"
}

test_make_installs_the_watch_module_alone_if_the_other_does_not_build() {
	local said

	plant_misfit
	said=$(install_in "$scratch/stage" OFED_DIR="$scratch/usr/src/misfit" 2>&1)
	expect 'the messages' "$said" \
		'*too different*rdmareg.ko is left out: it does not build*only rdmareg_watch.ko is installed*'
	expect 'the modules' "$(modules_in "$scratch/stage")" rdmareg_watch
}

test_a_kernel_without_RDMA_gets_the_watch_module_alone() {
	local kdir=$scratch/kdir name said

	# The products are filed under the release, which the real kernel shares.
	trap 'rm -rf "build/$release/install"' EXIT
	mkdir "$kdir"
	find "$kernel/build/" -mindepth 1 -maxdepth 1 ! -name include -exec ln -s -t "$kdir" {} +
	cp -r "$kernel/build/include" "$kdir"
	for name in .config Module.symvers include/{config/auto.conf,generated/autoconf.h}; do
		# This replaces a link, and leaves the file that it led to.
		sed -i '/CONFIG_INFINIBAND\|drivers\/infiniband\//d' "$kdir/$name"
	done
	said=$(install_in "$scratch/stage" KDIR="$kdir" 2>&1)
	expect 'the messages' "$said" \
		'*rdmareg.ko is left out: the kernel lacks CONFIG_INFINIBAND.*only rdmareg_watch.ko*'
	expect 'the modules' "$(modules_in "$scratch/stage")" rdmareg_watch
}

test_DKMS_finds_the_second_core() {
	packaging/dkms/copy-source "$scratch/usr/src" 1
	OFED_ROOT=$root private_dkms build
	expect 'the dependencies' "$(/sbin/modinfo -F depends "$(dkms_products)"/rdmareg.ko*)" \
		'*stand_in_compat*'
	expect 'the ib_core' "$(<"$(dkms_products)/Module.ofed")" "$ofed *"
}

test_DKMS_builds_the_watch_module_alone_if_the_other_does_not_build() {
	local said

	plant_misfit
	packaging/dkms/copy-source "$scratch/usr/src" 1
	said=$(OFED_DIR=$scratch/usr/src/misfit private_dkms build 2>&1 >/dev/null)
	expect 'the messages' "$said" '*too different*rdmareg.ko is left out: it does not build*'
	expect 'the modules' "$(modules_in "$(dkms_products)")" rdmareg_watch
	expect 'the status' "$(private_dkms status)" 'rdmareg/1, *: built'
}

run_tests
