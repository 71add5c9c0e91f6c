#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# On the host: --dma carries right mappings and catches wrong ones; and --numa.

. "$(dirname "$0")/lib.sh"

mistakes=(--module tests/rig/mistakes)
arrived='write: arrived
write-large-pages: arrived
send: arrived
add: arrived'

test_right_mappings_pass_behind_the_iommu_on_two_nodes() {
	ends_with 0 ok --dma iommu --numa --cpus 2 "${mistakes[@]}" -- \
		tests/rig/dma-guest right_mappings functions nodes verbs nvme
	expect output "$out" "mode: iommu
$arrived
no-sync: arrived
functions: 3
node0: CPU 0, [1-3][0-9][0-9] MiB
node1: CPU 1, [1-3][0-9][0-9] MiB"
}

test_each_mistake_is_named_and_moves_no_byte() {
	local mr='at 0x*, through fast-registered MR' lkey='at 0x*, through DMA MR'
	local i lines faults=(
		sink-not-mapped "not mapped: write by rxe0 $mr"
		source-not-mapped "not mapped: read by rxe0 $lkey"
		other-device "not mapped: write by rxe0 $mr"
		sink-unmapped "used after its unmap: write by rxe0 $mr"
		source-unmapped "used after its unmap: read by rxe0 $lkey"
		sink-reused "used after its unmap: write by rxe0 $mr"
		receive-reused "used after its unmap: write by rxe0 $lkey"
		sink-read-only "wrong direction: write by rxe0 $mr"
		source-write-only "wrong direction: read by rxe0 $lkey"
		add-write-only "wrong direction: atomic by rxe0 $mr"
	) names=()

	for ((i = 0; i < ${#faults[@]}; i += 2)); do
		names+=("${faults[i]}")
	done
	ends_with 122 "splat: DMA fault: ${faults[1]} *" --dma iommu "${mistakes[@]}" -- \
		sh -c 'rig-veth start && tests/rig/mistakes/run "$@"' sh "${names[@]}"
	mapfile -t lines <<<"$out"
	for i in "${!names[@]}"; do
		expect outcome "${lines[i]-}" "${names[i]}: refused; ${faults[2 * i + 1]} *"
	done
}

test_bounce_buffers_hide_data_until_the_unmap() {
	ends_with 0 ok --dma bounce "${mistakes[@]}" -- tests/rig/dma-guest right_mappings nvme
	expect output "$out" "mode: bounce
$arrived
no-sync: completed, but nothing arrived"
}

test_direct_dma_uses_physical_addresses() {
	ends_with 0 ok --dma direct "${mistakes[@]}" -- sh -c \
		'tests/rig/dma-guest right_mappings verbs && tests/rig/mistakes/run sink-not-mapped'
	expect output "$out" "mode: direct
$arrived
no-sync: arrived
sink-not-mapped: arrived"
}

test_bad_usage_is_a_rig_error() {
	ends_with 125 "rig error: --dma needs iommu, bounce or direct, not 'on'" --dma on -- true
	ends_with 125 'rig error: --dma needs a value' --dma -- true
	ends_with 125 'rig error: --dma works with *, not with newest: *' \
		--dma iommu --kernel newest -- true
	ends_with 125 'rig error: --dma works with *, not with 5.10: *' \
		--dma direct --kernel 5.10 -- true
}

test_a_kernel_directory_that_cannot_serve_is_refused_with_the_reason() {
	local tree=$scratch/kernel rxe=drivers/infiniband/sw/rxe

	mkdir -p "$tree"/{include/config,arch/x86/boot}
	cp "$kernel_dir/build/.config" "$tree"
	cp "$kernel_dir/release" "$tree/include/config/kernel.release"
	touch "$tree"/{arch/x86/boot/bzImage,modules.order,modules.builtin{,.modinfo}}
	export RDMAREG_CACHE=$scratch/cache
	ends_with 125 'rig error: --dma rebuilds rxe, and * has no source in *' \
		--kernel "$tree" --dma direct -- true

	mkdir -p "$tree/source/$rxe"
	touch "$tree/source/$rxe"/{Makefile,rxe.h,rxe_mr.c}
	ends_with 125 'rig error: *: the edit of rxe.h to declare our functions does not apply' \
		--kernel "$tree" --dma direct -- true

	sed -i '/CONFIG_INTEL_IOMMU=/d; /CONFIG_SWIOTLB=/d; /CONFIG_ACPI_NUMA=/d' "$tree/.config"
	ends_with 125 'rig error: * CONFIG_INTEL_IOMMU=y' --kernel "$tree" --dma iommu -- true
	ends_with 125 'rig error: * CONFIG_SWIOTLB=y' --kernel "$tree" --dma bounce -- true
	ends_with 125 'rig error: * CONFIG_ACPI_NUMA=y' --kernel "$tree" --numa -- true
	sed -i 's/CONFIG_RDMA_RXE=m/CONFIG_RDMA_RXE=y/' "$tree/.config"
	ends_with 125 'rig error: * CONFIG_RDMA_RXE=m' --kernel "$tree" --dma direct -- true
}

run_tests
