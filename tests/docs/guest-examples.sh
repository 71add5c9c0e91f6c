#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The manual's C examples that lend memory to "borrow". The selftests run the
# others: cli runs lend and cached-verbs, disk_spans direct-io, epoll_ready
# echo-server, block_server block-server, and sample_pool samples/pool.c.
# shellcheck disable=SC2317

. "$(dirname "$0")/../selftests/lib/command.sh"

# lends TEXT COMMAND...: borrow gets exactly that from the command.
lends() {
	local line

	start sh -c 'exec "$@" 2>&1' - build/examples/borrow "$ip"
	read -r line <&"$output"
	expect 'what borrow says' "$line" 'borrow: listening'
	run 0 "${@:2}"
	expect 'what borrow read' "$(cat <&"$output")" "$1"
	ends "$pid" 0
}

test_a_driver_lends_a_buffer() {
	afterwards 'rmmod rdmareg_example'
	lends 'hello from a driver' insmod "$RDMAREG_MODULE_DIR/rdmareg_example.ko" peer="$ip"
}

test_a_program_lends_a_window() {
	lends public build/examples/lend-part "$ip"
}

test_a_program_lends_a_buffer_by_ioctls() {
	lends 'hello by ioctl' build/examples/lend-ioctl "$ip"
}

run_tests
