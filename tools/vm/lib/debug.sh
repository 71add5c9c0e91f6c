# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# The debug kernel: built once from Debian's source, into the cache.
# shellcheck disable=SC2154

readonly DEBUG_SOURCE=linux-source-6.12

# debug_make TARGET...: in a cache entry that holds the source.
debug_make() {
	env -u MAKEFLAGS -u MAKELEVEL -u KERNEL make -s -j"$(nproc)" \
		-C "$DEBUG_SOURCE" O="$PWD/obj" "$@"
}

configure_debug_kernel() {
	local config=$vm_dir/debug.config missed

	debug_make tinyconfig >/dev/null
	cat "$config" >>obj/.config
	debug_make olddefconfig >/dev/null 2>&1
	missed=$(grep -E '^(# )?CONFIG_' "$config" | grep -vxFf obj/.config) || return 0
	die "these lines of $config take no effect: $missed"
}

# Keeps only the files that are needed to boot the kernel and to build modules.
install_debug_kernel() {
	debug_make INSTALL_MOD_PATH="$PWD/root" modules_install
	debug_make run-command \
		KBUILD_RUN_COMMAND="\$(srctree)/scripts/package/install-extmod-build '$PWD/build'"
	cp obj/.config build
	# With KASAN, entering the ELF image directly faults.
	cp obj/arch/x86/boot/bzImage obj/vmlinux .
	cp obj/include/config/kernel.release release
}

fill_debug_kernel() {
	[[ $PWD != *[[:space:]]* ]] ||
		die "Kbuild cannot use '$PWD', as its path has a space; set RDMAREG_CACHE"
	need make gcc flex bison bc xz depmod
	update_lists "$DEBUG_SOURCE"
	unpack "$DEBUG_SOURCE"
	tar -I 'xz -T0' -xf "root/usr/src/$DEBUG_SOURCE.tar.xz"
	rm -r root

	say "building the debug kernel, once; it takes about half an hour of one CPU"
	configure_debug_kernel
	debug_make bzImage modules || die "cannot build the debug kernel"
	install_debug_kernel
	rm -r obj "$DEBUG_SOURCE"
}

# Sets kernel_dir. Each version of debug.config gets its own cache entry.
fetch_debug_kernel() {
	local key

	key=$(grep -E '^(# )?CONFIG_' "$vm_dir/debug.config" | cksum)
	cache_entry "linux-debug-${key%% *}" fill_debug_kernel
	# shellcheck disable=SC2034
	kernel_dir=$cache_dir/linux-debug-${key%% *}
}
