#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# In the guest: what rdmareg serve and rdmareg cp do when all goes well.
# shellcheck disable=SC2016

. "$(dirname "$0")/lib/command.sh"

# holds FILE TEXT
holds() {
	expect "$1" "$(<"$1")" "$2"
}

serve_text() {
	cd "$scratch" || return
	printf 0123456789 >served
	serve served "$@"
}

test_no_bytes_one_byte_and_an_odd_size_compare_equal_as_a_user() {
	local size

	as=(prlimit --memlock=$((8 << 20)) "${as_user[@]}")
	for size in 0 1 1310977; do
		both_ways "$size"
	done
}

test_one_page_of_memlock_is_enough() {
	as=(prlimit --memlock=4096 "${as_user[@]}")
	both_ways 20001
}

test_fast_registration_works() {
	force_fast_reg
	both_ways 70001
}

test_a_range_is_read_and_written_and_the_rest_is_kept() {
	serve_text --writable
	run 0 rdmareg cp "$url" - --offset 2 --length 3
	expect output "$out" 234
	run 0 rdmareg cp "$url/" - --offset 10
	expect output "$out" ''
	run 0 rdmareg cp - "$url" --offset 8 <<<abcd
	holds served 01234567abcd
	printf XYZ >piece
	run 0 rdmareg cp piece "$url" --length 2
	holds served XY234567abcd
	run 1 rdmareg cp "$url" copy --offset 12 --length 2
	expect error "$err" "*: the range ends past the served file's 13 bytes"
	run 1 rdmareg cp piece "$url" --length 4
	expect error "$err" '*: the source is shorter than --length'
	run 1 rdmareg cp - "$url" --length 4 < <(printf 0)
	expect error "$err" '*: the source ended after 1 of 4 bytes'
	holds served XY234567abcd
	[[ ! -e copy ]]
}

test_a_file_beyond_the_MR_limit_and_32_bits_works_at_its_far_end() {
	cd "$scratch" || return
	truncate -s 5G served
	random piece 5000
	serve served --writable
	run 0 rdmareg cp piece "$url" --offset 4097MiB
	cmp -n 5000 piece served 0 $((4097 << 20))
	run 0 rdmareg cp "$url" copy --offset $((4097 << 10))k --length 5KB
	cmp piece copy
	expect size "$(stat -c %s served)" $((5 << 30))
}

test_pipes_and_files_without_a_true_size_are_read_to_their_end() {
	serve_text --writable
	random original 1100003
	rdmareg cp - "$url" < <(cat original)
	rdmareg cp "$url" - | cmp - original
	rdmareg cp /proc/version "$url"
	holds served "$(</proc/version)"
	printf 'first\nsecond\n' >lines
	{ read -r && rdmareg cp - "$url"; } <lines
	holds served second
}

test_a_file_that_hides_its_size_is_not_served_as_empty() {
	run 1 timeout 10 rdmareg serve /proc/version --listen "$ip:0"
	expect error "$err" '*: its size is given as 0, yet it has bytes; serve a copy of it'
}

test_a_block_device_has_the_bytes_when_cp_returns() {
	local loop

	cd "$scratch" || return
	modprobe loop
	truncate -s 64K backing
	loop=$(losetup --find --show backing)
	afterwards "losetup --detach $loop"
	random original 40001
	serve "$loop" --writable
	rdmareg cp original "$url"
	# Only a sync takes them from the device's cache to the file under it.
	cmp -n 40001 original backing
	rdmareg cp "$url" copy
	cmp copy backing
	run 1 rdmareg cp original "$url" --offset 32K
	expect error "$err" "*past the served file's 65536 bytes"
	cmp copy backing
	run 1 rdmareg cp "$url" "$loop"
	expect error "$err" '*: Device or resource busy'
}

test_a_destination_keeps_its_mode_owner_and_links() {
	serve_text
	umask 027
	rdmareg cp "$url" new
	expect mode "$(stat -c %a new)" 640
	echo 'a longer old file' >old
	chown 1000:1001 old
	chmod 4754 old
	ln -s old link
	rdmareg cp "$url" link
	holds old 0123456789
	expect status "$(stat -c '%a %u:%g' old)" '754 1000:1001'
	[[ -L link ]]
	rdmareg cp "$url" /dev/null
	[[ -c /dev/null ]]
	echo first >appended
	rdmareg cp "$url" /dev/stdout >>appended
	holds appended $'first\n0123456789'
}

test_a_destination_that_cannot_be_is_refused_in_one_line() {
	serve_text
	ln -s nowhere dangling
	run 1 rdmareg cp "$url" dangling
	expect error "$err" '*: it is a symbolic link to nothing'
	run 1 rdmareg cp "$url" .
	expect error "$err" '*: it is a directory; give the name of a file'
	run 1 rdmareg cp "$url" $'no\n\e\xff/file'
	expect error "$err" "rdmareg: cannot copy '$url' to 'no?x0a?x1b?xff/file': No such file or directory"
	run 1 rdmareg cp . "$url"
	expect error "$err" '*: the source is a directory'
	echo old >protected
	chmod 777 .
	run 1 "${as_user[@]}" rdmareg cp "$url" protected
	expect error "$err" '*: Permission denied'
	holds protected old
}

test_the_longest_name_works_with_and_without_a_nameless_file() {
	local name

	printf -v name '%0255d' 0
	serve_text
	mkdir to
	rdmareg cp "$url" "to/$name"
	holds "to/$name" 0123456789
	"${no_proc[@]}" rdmareg cp "$url" "to/$name" --length 2
	holds "to/$name" 01
	expect files "$(ls -A to)" "$name"
}

test_IPv6_host_names_and_a_source_address_work() {
	echo "$ip storage" >"$scratch/hosts"
	mount --bind "$scratch/hosts" /etc/hosts
	afterwards 'umount /etc/hosts'
	listen="[$RDMAREG_TEST_IP6]:0" both_ways 1001 --source "$RDMAREG_TEST_IP6"
	expect address "$url" "rdma://?$RDMAREG_TEST_IP6?:[1-9]*"
	listen=storage:7471 serve_text
	run 0 rdmareg cp rdma://storage:7471 -
	expect output "$out" 0123456789
}

test_every_spelling_of_an_address_works_in_every_command() {
	local link=$RDMAREG_TEST_NETDEV index port host

	index=$(<"/sys/class/net/$link/ifindex")
	listen="[::ffff:$ip]:0" serve_text --source "::ffff:$ip"
	expect address "$url" "rdma://$ip:[1-9]*"
	run 0 rdmareg cp "rdma://[::ffff:$ip]:${url##*:}" - --source "$ip"
	expect output "$out" 0123456789
	misuse '--listen must be the address of one device*' ping --listen ::ffff:0.0.0.0

	for host in 0.0.0.0 '[::]'; do
		listen=$host:0 serve_text
		run 0 rdmareg cp "$url" -
	done

	ip address add fe80::7/64 dev "$link" nodad
	afterwards "ip address delete fe80::7/64 dev $link"
	listen="[fe80::7%$index]:0" serve_text --source "fe80::7%$link"
	expect address "$url" "rdma://?fe80::7%$link?:[1-9]*"
	port=${url##*:}
	for host in "$url" "rdma://[fe80::7%25$link]:$port" "rdma://[FE80:0::7%$index]:$port/"; do
		run 0 rdmareg cp "$host" - --source fe80::7
		expect output "$out" 0123456789
	done
	run 1 rdmareg cp "rdma://[fe80::7%nowhere]:$port" -
	expect error "$err" '*: its zone is no interface here'
	listen="[fe80::7%$link]:0" serve_text --source fe80::7%lo
	run 1 rdmareg cp "$url" - --source fe80::7
	expect error "$err" "*: the server's --source is another address"

	start rdmareg ping --listen "fe80::7%$link"
	read -r <&"$output"
	run 0 rdmareg ping "[fe80::7%25$link]" --count 1 --timeout 20
}

test_a_server_listens_only_where_and_to_whom_it_is_told() {
	ip address add 192.0.2.9/24 dev "$RDMAREG_TEST_NETDEV"
	afterwards 'ip address delete 192.0.2.9/24 dev "$RDMAREG_TEST_NETDEV"'
	serve_text --source 192.0.2.9
	run 1 rdmareg cp "rdma://192.0.2.9:${url##*:}" -
	expect error "$err" "*refused*; is 'rdmareg serve' running there?"
	run 1 rdmareg cp "$url" - --source "$ip"
	expect error "$err" "*: the server's --source is another address"
	run 0 rdmareg cp "$url" - --source 192.0.2.9
	expect output "$out" 0123456789
	run 1 rdmareg serve served --listen "${url#rdma://}"
	expect error "$err" "rdmareg: cannot serve 'served': *in use*"
}

test_peers_share_the_memlock_and_each_has_its_own_domain() {
	local i fifth pids=() outputs=()

	cd "$scratch" || return
	random served 400001
	chmod 755 .
	as=(prlimit --memlock=$((512 << 10)) "${as_user[@]}")
	serve served --peers 4
	# Each stops at its full pipe, so all four are under way at once.
	for i in 0 1 2 3; do
		start rdmareg cp "$url" -
		pids+=("$pid") outputs+=("$output")
		dd bs=1 count=1 status=none <&"$output" >"copy.$i"
	done
	expect "the server's domains and keys" "$("${as_user[@]}" rdmareg ls --json |
		jq -c '[.domains[] | [(.conns | length), .regions[].access[]]] | [length, unique]')" \
		'?4,??1,"local-read"???'
	start rdmareg cp "$url" fifth
	fifth=$pid
	for i in 0 1 2 3; do
		cat <&"${outputs[i]}" >>"copy.$i"
		ends "${pids[i]}" 0
		cmp served "copy.$i"
	done
	ends "$fifth" 0
	cmp served fifth
}

test_once_gives_the_status_of_its_one_copy() {
	serve_text --once
	run 0 rdmareg cp "$url" -
	ends "$server" 0
	holds "$log" "$ip:* read 10 bytes at offset 0"
	serve_text --once
	run 1 rdmareg cp served "$url"
	ends "$server" 1
	serve_text
	kill -INT "$server"
	ends "$server" 0
}

test_progress_and_rate_show_on_a_terminal() {
	cd "$scratch" || return
	random served 3M
	serve served
	run 0 script -qec "rdmareg cp $url copy" /dev/null
	expect terminal "$out" $'\r512.0 KiB of 3.0 MiB (16%), *B/s *\r3.0 MiB in * s, *B/s\r'
	cmp served copy
}

test_a_closed_stream_never_becomes_the_served_file() {
	cd "$scratch" || return
	printf 0123456789 >served
	as=(bash -c 'exec "$@" 2>&-' -)
	serve served --writable --once
	run 0 rdmareg cp "$url" -
	ends "$server" 0
	holds served 0123456789
}

test_bad_usage_is_named() {
	local at=rdma://$ip:1

	misuse 'a source and a destination must be given' cp "$at"
	misuse 'exactly one side must be rdma://HOST:PORT' cp a b
	misuse "the server must be written as *, not '$ip'" cp a "rdma://$ip"
	misuse "the server must be written as *, not '2001:db8::1:7'" cp a rdma://2001:db8::1:7
	misuse "the port must be a number from 0 to 65535, not '65536'" cp a "rdma://$ip:65536"
	misuse "a server has one file, * '$at/x'" cp a "$at/x"
	misuse "--offset must be a size such as *, not '-1'" cp a "$at" --offset -1
	misuse "--length must be a size such as *, not '4KK'" cp a "$at" --length 4KK
	misuse "--length must be from 0 to * bytes, not '16E'" cp a "$at" --length 16E
	misuse "--timeout must be from 1 to 86400 seconds, not '0.5'" cp a "$at" --timeout 0.5
	misuse "--source must be a host without a port, not '$ip:1'" cp a "$at" --source "$ip:1"
	misuse '--listen HOST:PORT must be given' serve a
	run 1 rdmareg serve /tmp --listen "$ip:0"
	expect error "$err" '*: it is neither a regular file nor a block device'
}

chmod 0666 /dev/rdmareg
run_tests
