# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# The modules of --dma, above all an rdma_rxe.ko that reaches memory through DMA
# addresses. They are built in the cache, from the kernel's own source, a few
# edits and the files in dma/.
# shellcheck disable=SC2034,SC2154

# shellcheck source=tools/vm/lib/dma-edits.sh
. "$vm_dir/lib/dma-edits.sh"

readonly RXE_PATH=drivers/infiniband/sw/rxe NVMET_PATH=drivers/nvme/target

dma_modules=()

# fill_dma_source VERSION: an upstream version, such as 6.12.43.
fill_dma_source() {
	local package=linux-source-${1%.*} version

	update_lists "$package"
	version=$(private_apt apt-cache madison "$package" |
		awk -v want="$1-" 'index($3, want) == 1 && !n++ { print $3 }')
	[[ $version ]] || die "--dma needs the source of Linux $1, which Debian no longer has;" \
		"remove $kernel_dir to get the current kernel"
	unpack "$package=$version"
	tar -I 'xz -T0' -xf "root/usr/src/$package.tar.xz" --strip-components=1 \
		"$package/$RXE_PATH" "$package/$NVMET_PATH"
	rm -r root
}

# Sets source_dir.
find_dma_source() {
	local version

	case $kernel in
	6.1 | 6.12 | debug)
		version=$(awk '/^# Linux\/.* Kernel Configuration$/ { print $3 }' \
			"$kernel_dir/build/.config")
		cache_entry "source-$version" fill_dma_source "$version"
		source_dir=$cache_dir/source-$version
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

# fill_dma_modules rxe|nvmet
fill_dma_modules() {
	local file

	need make gcc
	mkdir src
	"prepare_$1"
	say "building $1 for --dma on $release, once"
	"$vm_dir/kbuild-aside" src "$kernel_dir/build" out ||
		die "--dma cannot build the $1 of $release"
	for file in out/*.ko; do
		objcopy --strip-debug "$file" "${file#out/}"
	done
	rm -r src out
}

# Sets dma_modules. guest/init puts them in the place of the stock ones.
fetch_dma_modules() {
	local key entry part parts=(rxe)

	check_dma_config
	find_dma_source
	if [[ $dma == bounce ]] &&
		grep -qx CONFIG_NVME_TARGET_RDMA=m "$kernel_dir/build/.config"; then
		parts+=(nvmet)
	fi
	key=$(cat "$vm_dir"/dma/* "$vm_dir/lib/dma-edits.sh" | cksum)
	for part in "${parts[@]}"; do
		entry=dma-${kernel_dir##*/}-$release-$part-${key%% *}
		cache_entry "$entry" fill_dma_modules "$part"
		dma_modules+=("$cache_dir/$entry"/*.ko)
	done
}
