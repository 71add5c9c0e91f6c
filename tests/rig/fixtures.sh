#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# In the guest: what a test may rely on.

. "$(dirname "$0")/tap.sh"

as_nobody() {
	setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

device_is_ready() {
	local gids

	expect link "$(rdma link show "$RDMAREG_TEST_DEV/1")" \
		"*ACTIVE*netdev $RDMAREG_TEST_NETDEV*"
	gids=$(cat "/sys/class/infiniband/$RDMAREG_TEST_DEV"/ports/1/gids/[0-3])
	expect GIDs "$gids" '*:ffff:c000:0201*'
	expect GIDs "$gids" '*2001:0db8:*:0001*'
}

test_the_device_has_both_addresses() {
	device_is_ready
}

test_the_device_can_be_unplugged_both_ways_and_replugged() {
	local how

	for how in '' --netdev; do
		rig-unplug $how
		expect devices "$(ls /sys/class/infiniband)" ''
		rig-replug
		device_is_ready
	done
}

test_an_ordinary_user_can_use_verbs_and_reach_the_checkout() {
	as_nobody ibv_devinfo -d "$RDMAREG_TEST_DEV"
	as_nobody test -w /dev/infiniband/rdma_cm
	as_nobody test -r "$PWD/Makefile"
}

# Sends 50 verified pings from $1 to $2.
ping_across() {
	timeout 60 rping -s -a "$2" -C 50 -V &
	until [[ $(rdma resource show cm_id) == *LISTEN* ]]; do
		kill -0 $!
	done
	timeout 60 rping -c -I "$1" -a "$2" -C 50 -V
	wait $!
}

test_the_veth_pair_carries_rdma_and_loses_what_it_is_told_to() {
	local ends link before dropped rules

	rules=$(ip -6 rule show)
	rig-veth start
	for ends in '198.51.100.1 198.51.100.2' '2001:db8:1::2 2001:db8:1::1'; do
		link=/sys/class/net/rv0/statistics
		before=("$(<$link/tx_packets)" "$(<$link/rx_packets)")
		ping_across "${ends% *}" "${ends#* }"
		(($(<$link/tx_packets) >= before[0] + 100))
		(($(<$link/rx_packets) >= before[1] + 100))
	done
	expect dropped "$(rig-veth dropped)" 0

	# With the neighbours known, it is rdma_cm's request that is lost.
	ip neighbour replace 198.51.100.2 dev rv0 lladdr 02:00:00:00:01:02
	rig-veth loss 100
	before=("$(<$link/tx_packets)")
	timeout 60 rping -c -I 198.51.100.1 -a 198.51.100.2 -C 1 &
	until (($(rig-veth dropped))); do
		kill -0 $!
	done
	kill $!
	expect sent "$(<$link/tx_packets)" "${before[0]}"
	dropped=$(rig-veth dropped)
	rig-veth loss 0
	(($(rig-veth dropped) >= dropped))
	[[ $(tc qdisc show) != *loss* ]]
	expect error "$(rig-veth loss 101 2>&1 || true)" '*not a percentage*'

	rig-veth stop
	rig-veth stop
	expect devices "$(ls /sys/class/infiniband)" "$RDMAREG_TEST_DEV"
	expect rules "$(ip -6 rule show)" "$rules"
}

test_the_nfs_server_can_be_frozen_and_restarted() {
	local dir file=/run/rig-nfs/export/file

	expect error "$(rig-nfs mount 2>&1 || true)" '*not started'
	rig-nfs start
	dir=$(rig-nfs mount rsize=65536)
	expect options "$(findmnt -no OPTIONS "$dir")" '*vers=4.2,rsize=65536,*proto=rdma*'
	head -c 100K /dev/urandom >"$scratch/data"
	cp "$scratch/data" "$dir/file"
	cmp "$scratch/data" "$file"

	rig-nfs freeze
	dd if="$dir/file" bs=100K iflag=direct >"$scratch/copy" &
	sleep 1
	[[ ! -s $scratch/copy ]]
	rig-nfs thaw
	wait $!
	cmp "$scratch/data" "$scratch/copy"

	rig-nfs down
	expect listeners "$(rdma resource show cm_id | grep -c LISTEN || true)" 0
	rig-nfs up
	dd if="$dir/file" bs=100K iflag=direct | cmp - "$scratch/data"

	rig-nfs stop
	rig-nfs stop
	rmmod rpcrdma
}

test_the_guest_has_a_name_that_resolves_to_its_device() {
	expect name "$(uname -n)" rdmareg-vm
	expect address "$(getent ahostsv4 "$(uname -n)")" "$RDMAREG_TEST_IP *"
	expect localhost "$(getent ahostsv4 localhost)" '127.0.0.1 *'
}

test_the_host_is_read_only() {
	expect error "$(touch Makefile 2>&1 || true)" '*Read-only file system'
}

test_the_kernel_loads_stock_modules_on_request() {
	ip link add rig0 type veth peer name rig1
	ip link delete rig0
}

test_the_kernel_can_patch_code_that_is_running() {
	local value busy

	while :; do /bin/true; done &
	busy=$!
	for value in 1 0 1 0; do
		echo "$value" >/sys/kernel/tracing/events/sched/enable
	done
	kill "$busy"
}

test_the_flusher_leaves_a_new_page_of_the_scratch_disk_dirty() {
	local knob=/proc/sys/vm/dirty_writeback_centisecs period extents

	period=$(<"$knob")
	echo 10 >"$knob"
	rig-scratch-fs "$scratch/new"
	head -c 256K /dev/zero >>"$scratch/new/file"
	sleep 1
	extents=$(filefrag -v "$scratch/new/file")
	echo "$period" >"$knob"
	umount "$scratch/new"
	expect "unwritten extents" "$(grep -c delalloc <<<"$extents")" 1
}

test_the_scratch_disk_keeps_a_file_in_ext4() {
	rig-scratch-fs "$scratch/a disk"
	echo kept | dd of="$scratch/a disk/file" conv=fsync
	expect type "$(findmnt -no FSTYPE -T "$scratch/a disk/file")" ext4
	expect file "$(<"$scratch/a disk/file")" kept
	umount "$scratch/a disk"
}

run_tests
