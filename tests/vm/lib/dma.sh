# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# --dma: an rdma_rxe.ko that reaches memory through DMA addresses. It is built in
# the cache, from the kernel's own rxe, a few edits and the files in dma/.
# shellcheck disable=SC2034,SC2154

readonly RXE_PATH=drivers/infiniband/sw/rxe

# fill_rxe_source VERSION: an upstream version, such as 6.12.43.
fill_rxe_source() {
	local package=linux-source-${1%.*} version

	update_lists "$package"
	version=$(private_apt apt-cache madison "$package" |
		awk -v want="$1-" 'index($3, want) == 1 && !n++ { print $3 }')
	[[ $version ]] || die "--dma needs the source of Linux $1, which Debian no longer has;" \
		"remove $kernel_dir to get the current kernel"
	unpack "$package=$version"
	tar -I 'xz -T0' -xf "root/usr/src/$package.tar.xz" --strip-components=5 \
		"$package/$RXE_PATH"
	rm -r root
}

# Sets rxe_source.
find_rxe_source() {
	local version

	case $kernel in
	6.1 | 6.12 | debug)
		version=$(awk '/^# Linux\/.* Kernel Configuration$/ { print $3 }' \
			"$kernel_dir/build/.config")
		cache_entry "rxe-source-$version" fill_rxe_source "$version"
		rxe_source=$cache_dir/rxe-source-$version
		;;
	*)
		# A build directory made with O= has a link to its source.
		for rxe_source in "$kernel_dir"/build/{source/,}"$RXE_PATH"; do
			[[ ! -f $rxe_source/rxe_mr.c ]] || return 0
		done
		die "--dma rebuilds rxe, and $kernel has no source in $RXE_PATH or source/$RXE_PATH"
		;;
	esac
}

check_dma_config() {
	local option needs=(RDMA_RXE=m PCI=y)

	[[ $dma != iommu ]] || needs+=(INTEL_IOMMU=y TRACEPOINTS=y)
	[[ $dma != bounce ]] || needs+=(SWIOTLB=y)
	for option in "${needs[@]}"; do
		grep -qx "CONFIG_$option" "$kernel_dir/build/.config" ||
			die "--dma $dma needs a kernel with CONFIG_$option"
	done
}

# edit_rxe FILE PURPOSE SED-SCRIPT: the script sees the whole file as one line.
edit_rxe() {
	sed -Ez "$3" "src/$1" >edited
	! cmp -s edited "src/$1" ||
		die "--dma does not know the rxe of $release: the edit of $1 to $2 does not apply"
	mv edited "src/$1"
}

edit_rxe_source() {
	[[ ! -e src/rxe_odp.c ]] ||
		die "--dma does not know the rxe of $release, which has on-demand paging"
	edit_rxe rxe.h 'declare our functions' 's/#include "rxe_loc.h"/&\n#include "rxe-dma.h"/'
	edit_rxe rxe_verbs.h 'give each MR a table' \
		's/\nstruct rxe_mr \{[^}]*/&\tstruct rig_table *rig_table;\n/'
	edit_rxe rxe_mr.c 'free that table' 's/ib_umem_release\(mr->umem\);/& kvfree(mr->rig_table);/'
	edit_rxe rxe_verbs.c 'register with a DMA device' \
		's/= ib_register_device\(([^;]*), NULL\)/= rig_rxe_register(\&rxe_dev_ops, \1)/'
	edit_rxe rxe_verbs.c 'note when a work request is posted' \
		's/(\w+->dma)\.sge_offset\s*= 0;/& \1.reserved = rig_dma_now();/g'
	edit_rxe rxe_mr.c 'redirect local accesses' \
		's/= rxe_mr_copy(\([^;]*)\);/= rig_rxe_copy\1, dma->reserved);/'
	# The rxe of 6.1 would answer a READ that has failed.
	sed -Ezi 's/\n\t(rxe_mr_copy\([^;]*);/\n\tif (\1) {\
		kfree_skb(skb); rxe_put(mr); return RESPST_ERR_RKEY_VIOLATION; }/' src/rxe_resp.c
	edit_rxe rxe_resp.c 'redirect remote accesses' \
		's/rxe_mr_copy\((([^();]|\([^()]*\))*)\)/rig_rxe_copy(\1, RIG_DMA_UNDATED)/g'
	edit_rxe rxe_resp.c 'redirect atomics' \
		's/iova_to_vaddr\(/rig_rxe_atomic_target(/g; s/rxe_mr_do_(atomic_\w+\()/rig_rxe_\1/g'
}

fill_dma_modules() {
	local name

	need make gcc
	mkdir src
	cp "$rxe_source"/rxe*.[ch] "$rxe_source/Makefile" "$vm_dir"/dma/* src
	rm -f src/*.mod.c
	edit_rxe_source
	say "building an rxe with real DMA for $release, once"
	"$vm_dir/kbuild-aside" src "$kernel_dir/build" out ||
		die "--dma cannot build the rxe of $release"
	for name in rig_dma rdma_rxe; do
		objcopy --strip-debug "out/$name.ko" "$name.ko"
	done
	rm -r src out
}

# Sets dma_dir, which holds rig_dma.ko and rdma_rxe.ko.
fetch_dma_modules() {
	local key

	check_dma_config
	find_rxe_source
	key=$(cat "$vm_dir"/dma/* "$vm_dir/lib/dma.sh" | cksum)
	dma_dir=$cache_dir/dma-${kernel_dir##*/}-$release-${key%% *}
	cache_entry "${dma_dir##*/}" fill_dma_modules
}
