#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The demo, inside the guest; "make demo" starts it. It stops at a step that fails.
set -euo pipefail

bin=build/tests/demo
ip=$RDMAREG_TEST_IP
owner=''

finish() {
	local status=$?

	[[ -z $owner ]] || kill "$owner" 2>/dev/null || true
	((status == 0)) || echo "The demo failed." >&2
}
trap finish EXIT

step() {
	printf '\n%s\n' "$1"
}

echo "rdmareg on Linux $(uname -r), soft-RoCE device $RDMAREG_TEST_DEV at $ip"

step "1. A kernel driver registers a buffer (samples/offer.c)"
insmod "$RDMAREG_MODULE_DIR/rdmareg_sample.ko" \
	device="$RDMAREG_TEST_DEV" address="$ip" port=7471
$bin/peer "$ip" 7471 driver "hello from the kernel"

step "2. A user program registers a buffer (tests/demo/owner.c)"
exec 3< <(exec $bin/owner "$ip" 7472)
owner=$!
read -r -u 3 _
listing=$(rdmareg ls)
$bin/peer "$ip" 7472 program "hello from user space"
wait "$owner"
owner=''

step "3. A datagram goes through an address handle (tests/demo/datagram.c)"
$bin/datagram "$ip"

step "4. What 'rdmareg ls' showed at the start of step 2"
echo "   ${listing//$'\n'/$'\n'   }"
[[ $listing == *rdmareg_sample* && $listing == *remote-write* ]]
rmmod rdmareg_sample

use_port() {
	step "5. The kernel's NVMe-oF host takes a key from a pool for each I/O (ports/)"
	rig-nvmet start
	rig-nvmet host "$RDMAREG_MODULE_DIR/ports/nvme-rdma.ko"
	disk=$(rig-nvmet connect nr_io_queues=1)
	head -c 1M /dev/urandom >/tmp/data
	dd if=/tmp/data of="$disk" bs=64K oflag=direct status=none
	cmp -n 1M /tmp/data /dev/ram0
	echo "   1 MiB written to $disk is on the RAM disk of the kernel's own target."
	dd if="$disk" bs=64K count=16 iflag=direct status=none | cmp - /tmp/data
	echo "   It reads back the same."

	step "6. A program attaches its buffer to that disk (user/examples/direct-io.c)"
	reads=$(build/examples/direct-io "${disk##*/}" "$disk")
	echo "   $reads"
	[[ $reads == '16 reads, 16 with no registration' ]]

	step "7. What 'rdmareg ls' shows of the disk"
	listing=$(rdmareg ls)
	echo "   ${listing//$'\n'/$'\n'   }"
	[[ $listing == *nvme-rdma* && $listing == *"${disk##*/}"* ]]
	rig-nvmet stop
}

if [[ ${RDMAREG_TEST_NO_PORTS-} ]]; then
	step "5 to 7 are left out: they need the port of nvme-rdma, and this kernel has none."
else
	use_port
fi

# resend [PREFIX]...: run the MPI program over UCX, and keep its output in $received.
resend() {
	echo "   \$ mpirun -np 2 ${*:+$* }./resend"
	received=$(rig-mpirun ucx -np 2 "$@" $bin/mpi/resend)
	echo "   ${received//$'\n'/$'\n'   }"
}

step "8. An MPI program replaces its buffer's pages between sends (tests/demo/mpi/resend.c)"
resend
[[ $received == *"'A': 0 of "*"sent 'B', received 'A': "[1-9]* ]]
echo "   UCX used its cached key for the old pages, and reported no error."

step "9. The same program under 'rdmareg run'"
resend rdmareg run
[[ $received == *"'A': 0 of "*"sent 'B', received 'B': 0 of "* ]]

step "Every ${RDMAREG_TEST_NO_PORTS:+other }step worked."
