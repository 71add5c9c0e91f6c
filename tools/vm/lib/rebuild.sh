# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# The stock modules that the rig replaces. --dma needs an rdma_rxe.ko that reaches
# memory through DMA addresses. Bounce buffers and lockdep each need a change to
# nvmet-rdma.ko. The modules are built in the cache, from the kernel's own source, a
# few edits and the files in dma/.
# shellcheck disable=SC2034,SC2154

# shellcheck source=tools/vm/lib/edits.sh
. "$vm_dir/lib/edits.sh"
# shellcheck source=tools/vm/lib/source.sh
. "$vm_dir/lib/source.sh"

rebuilt_modules=()

# Sets source_dir.
find_module_source() {
	case $kernel in
	6.1 | 6.12 | debug)
		fetch_source
		;;
	*)
		# A build directory made with O= has a link to its source.
		for source_dir in "$kernel_dir"/build{/source,}; do
			[[ ! -f $source_dir/$RXE_PATH/rxe_mr.c ]] || return 0
		done
		die "--dma rebuilds rxe, and $kernel has no source in $RXE_PATH or source/$RXE_PATH"
		;;
	esac
}

check_dma_config() {
	local option needs=(RDMA_RXE=m PCI=y)

	[[ $dma != iommu ]] || needs+=(INTEL_IOMMU=y)
	[[ $dma != bounce ]] || needs+=(SWIOTLB=y)
	for option in "${needs[@]}"; do
		grep -qx "CONFIG_$option" "$kernel_dir/build/.config" ||
			die "--dma $dma needs a kernel with CONFIG_$option"
	done
}

prepare_rxe() {
	cp "$source_dir/$RXE_PATH"/{rxe*.[ch],Makefile} "$vm_dir"/dma/* src
	edit_rxe
}

prepare_nvmet() {
	cp "$source_dir/$NVMET_PATH"/{rdma.c,*.h} "$vm_dir/dma/nvmet-sync.h" src
	printf '%s\n' 'obj-m := nvmet-rdma.o' 'nvmet-rdma-y := rdma.o' >src/Kbuild
	edit_nvmet
}

# fill_rebuilt_modules rxe|nvmet
fill_rebuilt_modules() {
	local file

	need make gcc
	mkdir src
	"prepare_$1"
	say "rebuilding $1 for $release, once"
	"$vm_dir/kbuild-aside" src "$kernel_dir/build" out ||
		die "cannot rebuild the $1 of $release"
	for file in out/*.ko; do
		objcopy --strip-debug "$file" "${file#out/}"
	done
	rm -r src out
}

# Sets rebuilt_modules. guest/init puts them in the place of the stock ones.
fetch_rebuilt_modules() {
	local key entry part parts=()

	if [[ $dma ]]; then
		check_dma_config
		parts+=(rxe)
	fi
	if [[ $dma == bounce || $kernel == debug ]] &&
		grep -qx CONFIG_NVME_TARGET_RDMA=m "$kernel_dir/build/.config"; then
		parts+=(nvmet)
	fi
	((${#parts[@]})) || return 0
	find_module_source
	key=$(cat "$vm_dir"/dma/* "$vm_dir/lib/edits.sh" | cksum)
	for part in "${parts[@]}"; do
		entry=rebuilt-${kernel_dir##*/}-$release-$part-${key%% *}
		cache_entry "$entry" fill_rebuilt_modules "$part"
		rebuilt_modules+=("$cache_dir/$entry"/*.ko)
	done
}
