#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# In the guest: rdmareg serve and rdmareg cp when a file or the peer fails.
# shellcheck disable=SC2016

. "$(dirname "$0")/lib/command.sh"

speak=$PWD/build/tests/tools/speak
GET=1 PUT=2 ACCEPT=4 RING=5 DATA=6 END=8 DONE=9 ERROR=11

# message NAME TYPE [NUMBER]...: sets NAME to its bytes, in hexadecimal.
message() {
	local body=

	(($# < 3)) || printf -v body '%016x' "${@:3}"
	printf -v "$1" '5252435001%02x0000%s' "$2" "$body"
}

declare get put accept ring data end finished bad malformed refusal
message malformed $ERROR 2 0
message ring $RING

# says TEXT [ERRORS]: that is the reason, in one line.
says() {
	local errors=${2-$err}

	expect error "$errors" "rdmareg: cannot copy '*' to '*': $1"
	[[ $errors != *$'\n'* ]]
}

# serve_random SIZE [OPTION]...
serve_random() {
	cd "$scratch" || return
	random served "$1"
	serve served "${@:2}"
}

# impostor STEP...: a scripted server. Sets $url, $server and $heard.
impostor() {
	local port

	start "$speak" "$ip" 0 "$@"
	server=$pid heard=$output
	read -r port <&"$heard"
	url=rdma://$ip:$port
}

# An old destination that must be all there is in its directory afterwards.
old_destination() {
	cd "$scratch" || return
	mkdir -p to
	echo old >to/file
}

is_untouched() {
	expect 'the directory' "$(ls -A to) $(<to/file)" 'file old'
}

small_disk() {
	mkdir "$scratch/$1"
	mount -t tmpfs -o size=64K none "$scratch/$1"
	afterwards "umount $scratch/$1"
}

test_a_write_to_a_read_only_server_is_refused_and_gets_no_key() {
	serve_random 100
	cp served before
	run 1 rdmareg cp - "$url" <<<new
	says 'the file is served read-only; serve it with --writable'
	message put $PUT 0 4
	message refusal $ERROR 7 0
	run 0 "$speak" "$ip" "${url##*:}" "$put" hear hear
	expect answers "$out" "$refusal"$'\nclosed'
	cmp served before
}

test_a_full_local_disk_leaves_the_old_file() {
	small_disk to
	old_destination
	serve_random 200K
	run 1 rdmareg cp "$url" to/file
	says '*No space left on device'
	is_untouched
	run 1 "${no_proc[@]}" rdmareg cp "$url" to/new
	is_untouched
	run 1 prlimit --fsize=4096 rdmareg cp "$url" to/file
	says '*File too large'
	run 1 rdmareg cp "$url" /dev/full
	says '*No space left on device'
}

test_a_full_disk_at_the_server_fails_the_write() {
	small_disk far
	cd "$scratch" || return
	echo old >far/served
	random original 2M
	serve far/served --writable
	run 1 rdmareg cp original "$url"
	says '*No space left on device'
	expect 'the served file' "$(ls -A far) $(<far/served)" 'served old'
	run 1 rdmareg cp original "$url" --offset 4K
	says '*No space left on device; up to 61440 bytes at offset 4096 were overwritten'
	: >far/served
	rdmareg cp - "$url" <<<fits
	expect 'the served file' "$(<far/served)" fits
}

test_a_write_that_fails_only_when_synced_is_not_done() {
	local loop

	small_disk far
	cd "$scratch" || return
	modprobe loop
	truncate -s 1M far/backing
	# Quite full: the loop driver can take a short write for a whole one.
	random far/filler 64K
	loop=$(losetup --find --show far/backing)
	afterwards "losetup --detach $loop"
	random original 128K
	serve "$loop" --writable
	run 1 rdmareg cp original "$url"
	says 'the destination cannot be written*'
}

test_a_write_to_a_range_of_a_file_that_was_replaced_is_not_done() {
	serve_random 10 --writable
	mkfifo input
	start bash -c "exec rdmareg cp - $url --offset 1 <input"
	exec {input}>input
	head -c 1M /dev/zero >&"$input"
	echo other >new
	mv new served
	exec {input}>&-
	ends "$pid" 1
	says 'the served file was removed or replaced; up to *' "$(<"$errors")"
	run 0 rdmareg cp "$url" -
	expect output "$out" other
	rm served
	run 1 rdmareg cp "$url" -
	says 'the served file was removed or replaced'
}

test_a_served_file_that_shrinks_fails_only_that_copy() {
	serve_random 4M
	start rdmareg cp "$url" -
	head -c 1 <&"$output" >/dev/null
	truncate -s 100 served
	cat <&"$output" >/dev/null
	ends "$pid" 1
	says 'the source shrank during the copy' "$(<"$errors")"
	rdmareg cp "$url" - | cmp - served
}

test_a_local_file_that_shrinks_fails_the_copy() {
	serve_random 10 --writable
	random original 100K
	kill -STOP "$server"
	start rdmareg cp original "$url"
	# It has measured the source by the time it opens the device.
	until [[ $(readlink "/proc/$pid/fd/"*) == */dev/rdmareg* ]]; do :; done
	truncate -s 1 original
	kill -CONT "$server"
	ends "$pid" 1
	says 'the source shrank during the copy' "$(<"$errors")"
}

# half_way [COMMAND]...: starts a fetch that stops after its first bytes.
half_way() {
	message accept $ACCEPT 100000
	message data $DATA 0 1000
	impostor hear "$accept" hear "$data" hear hear
	start "$@" rdmareg cp "$url" to/file
	read -r <&"$heard" && read -r <&"$heard" && read -r <&"$heard"
}

test_a_signal_leaves_no_partial_file() {
	local signal

	old_destination
	for signal in INT:130 TERM:143; do
		half_way "${no_proc[@]}"
		compgen -G 'to/.rdmareg-*'
		kill "-${signal%:*}" "$pid"
		ends "$pid" "${signal#*:}"
		expect error "$(<"$errors")" 'rdmareg: the copy was interrupted'
		is_untouched
	done
	half_way
	kill -KILL "$pid"
	ends "$pid" 137
	is_untouched
}

test_a_server_that_vanishes_leaves_no_partial_file() {
	old_destination
	half_way "${no_proc[@]}"
	kill -KILL "$server"
	ends "$pid" 1
	says 'the connection was closed before the copy was done' "$(<"$errors")"
	is_untouched
}

test_a_server_that_stops_is_noticed_while_the_output_is_blocked() {
	serve_random 2M
	start rdmareg cp "$url" -
	head -c 1 <&"$output" >/dev/null
	kill -TERM "$server"
	ends "$server" 0
	ends "$pid" 1
	says 'the connection was closed before the copy was done' "$(<"$errors")"
}

test_a_closed_pipe_fails_the_copy() {
	serve_random 2M
	start rdmareg cp "$url" -
	exec {output}<&-
	ends "$pid" 1
	says '*Broken pipe' "$(<"$errors")"
}

test_a_removed_device_stops_the_server() {
	afterwards rig-replug
	serve_random 1
	rig-unplug
	ends "$server" 1
	expect error "$(<"$log")" 'rdmareg: cannot listen any longer: *removed'
}

test_a_malformed_client_costs_only_its_own_connection() {
	local steps=() expected=() text

	serve_random 10000 --writable --peers 2
	cp served before
	message get $GET 0 -1
	message put $PUT 0 5000
	message data $DATA 0 1
	message bad $PUT $(((1 << 63) - 1)) 1
	for text in '' 474554202f "${get}00" "${get::-2}" "$data" "$bad"; do
		steps+=("$text" hear again) expected+=("$malformed")
	done
	message refusal $ERROR 1 0
	steps+=("${get/5001/5002}" hear again) expected+=("$refusal")

	# After a good request: out of order, over a slot, over the length, short.
	message accept $ACCEPT 5000
	for text in "$DATA 1 1" "$DATA 0 2049" "$DATA 0 5001" "$END 0" "$GET 0 1"; do
		# shellcheck disable=SC2086
		message bad $text
		steps+=("$put" hear hear "$bad" hear again)
		expected+=("$accept" "$ring*" "$malformed")
	done
	message accept $ACCEPT 10000
	steps+=("$get" hear ring hear again) expected+=("$accept" closed)
	printf -v text '%02000d' 0
	steps+=("$text" hear) expected+=(closed)

	run 0 "$speak" "$ip" "${url##*:}" "${steps[@]}"
	expect answers "${out//$'\n'/ }" "${expected[*]}"
	rdmareg cp "$url" - | cmp - before
}

test_a_malformed_server_leaves_no_file() {
	local broke='a message broke the protocol*'

	old_destination
	message accept $ACCEPT 10
	message data $DATA 0 11
	message end $END 0
	message bad $ERROR 999 0
	message finished $DONE 1
	impostor hear 00 hear again \
		hear "$accept" hear "$data" hear again \
		hear "$accept" hear "$end" hear again \
		hear "$accept" hear again \
		hear "$bad" hear
	for _ in garbage 'too much' 'too little'; do
		run 1 rdmareg cp "$url" to/file
		says "$broke"
	done
	run 1 rdmareg cp "$url" to/file --length 5
	says "$broke"
	run 1 rdmareg cp "$url" to/file
	says 'the peer failed with code 999'
	is_untouched

	message accept $ACCEPT 0
	impostor hear "$accept" hear "$finished" hear
	run 1 rdmareg cp /dev/null "$url" --length 0
	says "$broke"
}

test_a_silent_or_malformed_client_neither_blocks_nor_uses_up_once() {
	serve_random 10 --once
	start "$speak" "$ip" "${url##*:}" 00 hear again say hear
	read -r <&"$output" && read -r <&"$output"
	rdmareg cp "$url" - | cmp - served
	ends "$server" 0
}

test_silent_peers_are_dropped_and_slow_ones_are_not() {
	local slow silent answers

	serve_random 10 --writable --timeout 4
	mkfifo input
	start bash -c "exec rdmareg cp - $url <input"
	slow=$pid
	exec {input}>input
	head -c 1M /dev/zero >&"$input"
	# This one begins to wait after the slow one, and is dropped.
	start "$speak" "$ip" "${url##*:}" hear
	silent=$pid answers=$output

	impostor hear hear
	run 1 rdmareg cp "$url" - --timeout 1
	says 'the peer was silent for 1 s'
	ends "$server" 0

	read -r -t 60 bad <&"$answers"
	message refusal $ERROR 3 0
	expect answer "$bad" "$refusal"
	ends "$silent" 0
	exec {input}>&-
	ends "$slow" 0
	expect size "$(stat -c %s served)" $((1 << 20))
}

run_tests
