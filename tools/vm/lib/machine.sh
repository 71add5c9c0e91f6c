# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# The guest's hardware: its CPUs, its memory, and what --dma adds. These functions
# append to two variables of start_qemu: args (QEMU's options) and extra (the
# kernel's command line).
# shellcheck disable=SC2154

# Each rxe device needs one PCI function. dma/function.c accepts no more than this.
readonly DMA_FUNCTIONS=8

memory_mib() {
	if [[ $memory == *G ]]; then
		echo $((${memory%G} * 1024))
	else
		echo "${memory%M}"
	fi
}

add_cpus_and_memory() {
	local mib first=$(((cpus + 1) / 2)) second=''

	args+=(-m "$memory")
	if [[ -z $numa ]]; then
		args+=(-smp "$cpus")
		return
	fi
	mib=$(memory_mib)
	((cpus == 1)) || second=,cpus=$first-$((cpus - 1))
	# The kernel warns of a socket that spans nodes.
	args+=(-smp "$cpus,sockets=$cpus"
		-object "memory-backend-ram,id=node0,size=$((mib - mib / 2))M"
		-object "memory-backend-ram,id=node1,size=$((mib / 2))M"
		-numa "node,memdev=node0,cpus=0-$((first - 1))"
		-numa "node,memdev=node1$second")
}

# The IOMMU has to come before every PCI device. The virtio devices use neither
# the IOMMU nor the bounce buffers.
add_dma_devices() {
	local i mib

	case $dma in
	'') return ;;
	iommu)
		args+=(-machine 'q35,sata=off,smbus=off'
			-device 'intel-iommu,intremap=off,aw-bits=48')
		# Without forcedac, every function's addresses would start at 4 GiB.
		extra+=' intel_iommu=on iommu.passthrough=0 iommu.strict=1 iommu.forcedac=1'
		;;
	bounce)
		mib=$(($(memory_mib) / 8))
		((mib <= 512)) || mib=512
		# A slab has 2 KiB.
		extra+=" swiotlb=$((mib * 512)),force"
		;;
	esac
	for ((i = 0; i < DMA_FUNCTIONS; i++)); do
		args+=(-device pci-testdev)
	done
}
