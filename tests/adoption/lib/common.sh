# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# What the tests of "rdmareg run" share. Sourcing this unloads rdmareg.ko, and
# makes the filesystem that the changes need.
#
# RDMAREG_TEST_HPC_PREFIX  take UCX and libfabric from this directory's lib/. The
#                          guest has its own /tmp and /run, so it must be elsewhere.

set -u
: "${RDMAREG_MODULE_DIR:?run this test with make test}"

log=$(mktemp)
count=0
failed=0

bail_out() {
	echo "Bail out! $1"
	exit 1
}

# The runner loads rdmareg.ko again.
clean_up() {
	echo 0 >/proc/sys/vm/nr_hugepages
	umount /tmp/site-disk
	rm -f "$log" "$log.out"
}

[[ ! -d /sys/module/rdmareg ]] || rmmod rdmareg || bail_out 'cannot unload rdmareg'
held=$(build/tests/tools/held)
trap clean_up EXIT
rig-scratch-fs /tmp/site-disk 16M || bail_out 'cannot make a filesystem'

with_libraries=()
if [[ ${RDMAREG_TEST_HPC_PREFIX-} ]]; then
	for library in "$RDMAREG_TEST_HPC_PREFIX"/lib/{libucp.so.0,libfabric.so.1}; do
		[[ -e $library ]] || bail_out "the guest does not see $library"
	done
	with_libraries=(env "LD_LIBRARY_PATH=$RDMAREG_TEST_HPC_PREFIX/lib")
fi

# A buffer of a few pages must be registered, and not copied.
export UCX_ZCOPY_THRESH=1024 UCX_RNDV_THRESH=4096
export FI_OFI_RXM_BUFFER_SIZE=2048 FI_OFI_RXM_EAGER_LIMIT=2048 FI_OFI_RXM_SAR_LIMIT=2048
# Short queues are quicker to set up, and to copy in a fork.
export UCX_IB_RX_QUEUE_LEN=256 UCX_IB_RX_BUFS_GROW=256 UCX_IB_TX_BUFS_GROW=64
export FI_OFI_RXM_MSG_RX_SIZE=32 FI_OFI_RXM_MSG_TX_SIZE=32

# result STATUS NAME
result() {
	(($1 == 0)) || { printf 'not ' && failed=1; }
	echo "ok $((++count)) $2"
}

# relay COMMAND...: numbers the command's results, and keeps its errors in $log.
# The two streams stay apart, since mpirun would mix them within a line.
relay() {
	local line status

	"$@" >"$log.out" 2>"$log"
	status=$?
	sed 's/^\(# \)\?/# /' "$log"
	while IFS= read -r line; do
		case $line in
		'ok '*) result 0 "${line#ok }" ;;
		'not ok '*) result 1 "${line#not ok }" ;;
		*) echo "# ${line#\# }" ;;
		esac
	done <"$log.out"
	return "$status"
}

# reported LIBRARY WHAT: $log counts one or more of WHAT, and has no warning.
reported() {
	grep -Eq "^rdmareg run: .* protected $1 .*[:,] [1-9][0-9]* $2" "$log" &&
		! grep -q '^rdmareg run: .*warning:' "$log"
}

finish() {
	[[ -d /sys/module/rdmareg_watch && ! -d /sys/module/rdmareg ]]
	result $? 'only rdmareg_watch.ko was loaded'
	build/tests/tools/held "$held"
	result $? 'nothing is left pinned or registered'
	echo "1..$count"
	exit "$failed"
}

# test_program PROGRAM LIBRARY LAUNCHER...
test_program() {
	local program=build/tests/adoption/$1 launch=("${@:3}" "${with_libraries[@]}")

	relay "${launch[@]}" "$program" wrong-bytes
	result $? 'the program ends well without rdmareg run'
	# libibverbs' fork protection, which UCX asks for, refuses a part of a hugetlb
	# page. These kernels do not need it, but UCX then warns at every fork().
	UCX_IB_FORK_INIT=no UCX_LOG_LEVEL=error \
		relay "${launch[@]}" rdmareg run --verbose "$program" changes threads
	result $? 'the program ends well under rdmareg run'
	reported "$2" 'stale entries caught'
	result $? "rdmareg run reports stale entries of $2, and no warning"
}
