# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# What the guest is given: the modules that it boots with, its job, and the
# initramfs that carries them.
# shellcheck disable=SC2154

# Loaded by every boot. rxe asks for crc32 without depending on it.
boot_modules=(virtio_pci virtio_console 9pnet_virtio 9p overlay configfs
	crc32_generic dummy rdma_rxe rdma_ucm)

archive() {
	(cd "$1" && find . | "$cache_dir/busybox/busybox" cpio -o -H newc 2>/dev/null)
}

# Decompression, signatures and BTF are slow to emulate, so these copies of
# the boot modules have none.
fill_boot_archive() {
	local file name wanted=()

	# A kernel that lacks crc32_generic has an rxe that does without it.
	for name in "${boot_modules[@]}"; do
		[[ $name != crc32_generic ]] ||
			modinfo -b "$kernel_dir/root" -k "$release" "$name" &>/dev/null ||
			continue
		wanted+=("$name")
	done
	mkdir -p tree/{bin,modules}
	cp "$cache_dir/busybox/busybox" tree/bin
	modprobe -C /dev/null -d "$kernel_dir/root" -S "$release" \
		--show-depends -a "${wanted[@]}" |
		awk 'sub(/^insmod /, "") && sub(/ *$/, "") && !seen[$0]++' |
		while read -r file; do
			name=${file##*/}
			name=${name%.xz}
			xz -dcf "$file" >"tree/modules/$name"
			objcopy --remove-section=.BTF "tree/modules/$name"
			echo "$name"
		done >tree/modules/order
	archive tree >boot.cpio
	rm -r tree
}

quote() {
	printf "'%s'" "${1//\'/\'\\\'\'}"
}

# The guest has a /tmp and a /run of its own. This prints the entries of the
# host's /tmp and /run that the job uses, which the guest then mounts.
hidden_paths() {
	local path

	for path in "$PWD" "$top_dir" "$cache_dir" "$kernel_dir/build" \
		"${modules[@]}" "${own_modules[@]}" "${command[@]}"; do
		[[ -e $path ]] || continue
		path=$(realpath -- "$path")
		if [[ $path =~ ^/(tmp|run)/[^/]+ ]]; then
			printf '%s\0' "${BASH_REMATCH[0]}"
		fi
	done | sort -zu
}

# Prints the settings for guest/init, which is a POSIX shell script.
write_mounts() {
	local path

	echo "vm_dir=$(quote "$vm_dir")"
	echo "work_dir=$(quote "$(pwd -P)")"
	echo "kernel_dir=$(quote "$kernel_dir")"
	echo "output=$(quote "$output")"
	echo "scratch_root=$scratch_root"
	echo "dma=$dma"
	printf 'set --'
	while read -rd '' path; do
		printf ' %s' "$(quote "$path")"
	done < <(hidden_paths)
	echo
}

# Prints the settings for guest/main.
write_job() {
	local name

	for name in "${!RDMAREG_TEST_@}"; do
		printf 'export %s=%q\n' "$name" "${!name}"
	done
	echo 'unset RDMAREG_TEST_DMA'
	[[ -z $dma ]] || echo "export RDMAREG_TEST_DMA=$dma"
	printf 'export RDMAREG_MODULE_DIR=%q\n' "${built_dir:-$top_dir/build/$release}"
	[[ -z $output ]] || printf 'export RDMAREG_OUTPUT=%q\n' "$output"
	printf 'work_dir=%q\n' "$(pwd -P)"
	if [[ $shell ]]; then
		printf 'export TERM=%q\n' "${TERM:-dumb}"
		printf 'window=(%s)\n' "$(stty size)"
	fi
	declare -p top_dir command own_modules stock_modules one_stream shell gdb
}

make_initramfs() {
	local key entry

	key=$(cksum <<<"${boot_modules[*]}")
	entry=boot-${kernel_dir##*/}-$release-${key%% *}
	fetch_busybox
	cache_entry "$entry" fill_boot_archive

	mkdir "$run_dir/tree"
	cp "$vm_dir/guest/init" "$run_dir/tree"
	((${#rebuilt_modules[@]} == 0)) || cp "${rebuilt_modules[@]}" "$run_dir/tree"
	write_mounts >"$run_dir/tree/mounts"
	write_job >"$run_dir/tree/job"
	{
		cat "$cache_dir/$entry/boot.cpio"
		archive "$run_dir/tree"
	} >"$run_dir/initramfs"
}
