# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# A kernel that the user has built: --kernel DIR. The rig never writes to DIR.
# shellcheck disable=SC2034,SC2154

# The options that the guest needs to start. Each may be built as a module.
readonly GUEST_NEEDS=(X86_64 MODULE_UNLOAD BLK_DEV_INITRD DEVTMPFS TMPFS PROC_FS SYSFS
	SERIAL_8250_CONSOLE UNIX98_PTYS DEBUG_FS CGROUP_RDMA VIRTIO_PCI VIRTIO_CONSOLE
	NET_9P_VIRTIO 9P_FS OVERLAY_FS CONFIGFS_FS IPV6 DUMMY RDMA_RXE
	INFINIBAND_USER_ACCESS INFINIBAND_ADDR_TRANS)

check_kernel_tree() {
	local file option missing=()

	for file in .config include/config/kernel.release arch/x86/boot/bzImage; do
		[[ -f $1/$file ]] || die "$1 is not a built kernel: it has no $file"
	done
	for option in "${GUEST_NEEDS[@]}"; do
		grep -q "^CONFIG_$option=[ym]" "$1/.config" || missing+=("CONFIG_$option")
	done
	((${#missing[@]} == 0)) || die "the kernel in $1 lacks ${missing[*]}"
	[[ -f $1/modules.order ]] || die "run 'make modules' in $1"
}

# Copies the modules without their debugging information, which the guest would be
# slow to read.
fill_kernel_tree() {
	local tree=$1 dir file

	need depmod objcopy
	cp "$tree/include/config/kernel.release" release
	cp "$tree/arch/x86/boot/bzImage" .
	ln -s "$tree" build
	ln -s "$tree/vmlinux" .
	dir=root/lib/modules/$(<release)
	mkdir -p "$dir"
	while read -r file; do
		file=${file%.*}.ko
		mkdir -p "$dir/kernel/$(dirname "$file")"
		objcopy --strip-debug "$tree/$file" "$dir/kernel/$file" ||
			die "run 'make modules' in $tree"
		echo "kernel/$file"
	done <"$tree/modules.order" >"$dir/modules.order"
	cp "$tree"/modules.builtin* "$dir"
	depmod -b root "$(<release)"
}

# Sets kernel_dir. Each rebuild of the tree replaces its entry.
fetch_kernel_tree() {
	local tree name state old

	tree=$(realpath -- "$1")
	check_kernel_tree "$tree"
	name=$(cksum <<<"$tree")
	name=tree-${name%% *}
	state=$(cd "$tree" && sed 's/\.[^.]*$/.ko/' modules.order |
		{ xargs stat -Lc '%n %y' arch/x86/boot/bzImage 2>&1 || true; } | cksum)
	kernel_dir=$cache_dir/$name-${state%% *}
	for old in "$cache_dir"/{,boot-,dma-}"$name"-*; do
		[[ $old == *"$name-${state%% *}"* ]] || rm -rf "$old"
	done
	cache_entry "${kernel_dir##*/}" fill_kernel_tree "$tree"
}
