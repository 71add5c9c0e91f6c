#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# In the guest: the rdmareg command and the example.
# shellcheck disable=SC2016

. "$(dirname "$0")/lib/command.sh"

dev=${RDMAREG_TEST_DEV:?run this test with make test}
link=$RDMAREG_TEST_NETDEV
as_other=(setpriv --reuid 1001 --regid 1001 --clear-groups)

# hold NAME [EXTRA]: starts a user's process; sets $pid, $addr, $rkey and $port.
hold() {
	rm -f "$scratch/held"
	mkfifo "$scratch/held"
	"${as_user[@]}" build/tests/tools/hold "$@" >"$scratch/held" &
	pid=$!
	afterwards "kill $pid; wait $pid"
	read -r addr rkey port <"$scratch/held"
}

# json FILTER EXPECTED: about the last output.
json() {
	local value

	value=$(jq -c "$1" "$scratch/out")
	[[ $value == "$2" ]] || expect "$1" "$value" "exactly $2"
}

second_device() {
	ip link add cli0 type dummy
	afterwards 'ip link delete cli0'
	ip link set cli0 addrgenmode none
	ip link set cli0 up
	rdma link add cli_rxe type rxe netdev cli0
	afterwards 'rdma link delete cli_rxe'
}

test_help_has_examples_and_version_a_number() {
	local command

	run 0 rdmareg --help
	expect help "$out" 'Usage: *doctor*ls*serve*cp*Examples:*'
	for command in doctor ls serve cp ping; do
		run 0 rdmareg "$command" --help
		expect help "$out" "Usage: rdmareg $command *Examples:*"
	done
	run 0 rdmareg --version
	expect version "$out" 'rdmareg [0-9]*.[0-9]*.[0-9]*'
}

test_bad_usage_is_named_with_status_2() {
	misuse 'no command was given'
	misuse "unknown command 'list'" list
	misuse "unknown command 'a?x0ab'" $'a\nb'
	misuse "unknown option '--json'" --json
	misuse "unknown option '--jsno'" ls --jsno
	misuse "unknown option '--json=1'" ls --json=1
	misuse "unknown option '-x'" ls --json -xy
	misuse "unexpected argument 'x'" ls x
	misuse "unexpected argument 'x'" --version x
	misuse "unexpected argument 'b'" doctor a b
}

test_output_that_cannot_be_written_fails() {
	local arguments

	for arguments in ls 'ls --json' doctor --help 'ls --help'; do
		run 1 sh -c "rdmareg $arguments >/dev/full"
		expect error "$err" 'rdmareg: cannot write the output*'
	done
}

test_doctor_passes_every_check_as_a_user_with_64_KiB_of_memlock() {
	run 0 prlimit --memlock=65536 "${as_user[@]}" rdmareg doctor "$dev"
	expect checks "$(awk '/^ / { print $1, $2 }' <<<"$out" | uniq | xargs)" \
		"$(printf 'ok %s\n' limits dma watch gid memlock ip connect register write \
			read revoke fast datagram | xargs)"
	expect output "$out" "$dev:*::ffff:$ip, roce-v2*65536 bytes*itself at $ip:*$dev works"
	expect output "$out" "*ok   dma      ${RDMAREG_TEST_DMA:-virtual}: *"
	expect output "$out" '*fast     a window*all equal*all equal*the key is refused*'
}

test_doctor_passes_with_fast_registration() {
	force_fast_reg
	run 0 rdmareg doctor
}

test_doctor_passes_with_only_IPv6() {
	afterwards rig-replug
	ip address delete "$ip/24" dev "$link"
	run 0 rdmareg doctor
	expect output "$out" "*itself at ?$RDMAREG_TEST_IP6?:*"
}

test_doctor_passes_with_only_a_link_local_address() {
	second_device
	ip address add fe80::1/64 dev cli0 nodad
	run 0 rdmareg doctor cli_rxe
	expect output "$out" '*itself at ?fe80::1%cli0?:*ok   datagram*cli_rxe works'
}

test_doctor_checks_each_device_at_its_own_address() {
	second_device
	run 1 rdmareg doctor
	expect output "$out" "*$dev works*"
	expect output "$out" "*run 'sudo ip address add ADDRESS/PREFIX dev cli0'*cli_rxe failed the ip check*"
	ip address add 198.51.100.1/24 dev cli0
	run 0 rdmareg doctor cli_rxe
	expect output "$out" 'cli_rxe:*itself at 198.51.100.1:*cli_rxe works'
	run 0 rdmareg doctor
}

test_doctor_says_to_bring_a_link_up() {
	second_device
	ip address add 198.51.100.1/24 dev cli0
	ip link set cli0 down
	run 1 rdmareg doctor cli_rxe
	expect output "$out" "*run 'sudo ip link set cli0 up'*"
}

test_doctor_says_how_to_raise_memlock() {
	run 1 prlimit --memlock=4096:65536 "${as_user[@]}" rdmareg doctor
	expect output "$out" "*FAIL memlock*is 4096 bytes*run 'ulimit -l hard'*"
	run 1 prlimit --memlock=0 "${as_user[@]}" rdmareg doctor
	expect output "$out" "*FAIL memlock*is 0 bytes*run 'sudo prlimit *"
	run 0 prlimit --memlock=32768 "${as_user[@]}" rdmareg doctor
	run 0 prlimit --memlock=4096 rdmareg doctor
	expect output "$out" '*CAP_IPC_LOCK lifts it*'
}

test_doctor_names_an_unknown_device_on_one_line() {
	run 1 rdmareg doctor $'no\nsuch'
	expect error "$err" "rdmareg: cannot open a domain on no?x0asuch: *run 'rdmareg ls'*"
}

test_without_the_module_both_say_to_load_it() {
	local command

	rmmod rdmareg
	afterwards 'insmod "$RDMAREG_MODULE_DIR/rdmareg.ko"; chmod 0666 /dev/rdmareg'
	for command in doctor ls; do
		run 1 rdmareg "$command"
		expect error "$err" "rdmareg: *run 'sudo modprobe rdmareg'"
	done
}

test_without_a_device_both_say_to_add_one() {
	afterwards rig-replug
	rig-unplug
	run 1 rdmareg doctor
	expect error "$err" "rdmareg: *run 'sudo rdma link add *"
	run 0 rdmareg ls --json
	expect advice "$err" "rdmareg: *run 'sudo rdma link add *"
	json . '{"devices":[],"domains":[],"listeners":[],"arenas":[],"caches":[]}'
}

test_without_permission_both_say_how_to_get_it() {
	local command

	afterwards 'chmod 0666 /dev/rdmareg'
	chmod 0600 /dev/rdmareg
	for command in doctor ls; do
		run 1 "${as_user[@]}" rdmareg "$command"
		expect error "$err" "rdmareg: *no permission*run 'sudo chmod *"
	done
}

# contained STATUS SETUP: runs doctor with a /dev of its own, as SETUP fills it.
contained() {
	run "$1" unshare --mount sh -ec "mount -t tmpfs none /dev; mkdir /dev/infiniband; $2; exec rdmareg doctor $dev"
}

test_doctor_in_a_container_says_what_is_missing() {
	local node

	node="mknod /dev/rdmareg c $(tr : ' ' </sys/class/misc/rdmareg/dev)"
	contained 1 :
	expect error "$err" "rdmareg: *is loaded, but /dev/rdmareg is missing*'--device /dev/rdmareg'"
	contained 1 'mknod /dev/rdmareg c 1 3'
	expect error "$err" 'rdmareg: /dev/rdmareg is not the node of the rdmareg module*'
	contained 1 "$node; mount -o remount,nodev /dev"
	expect error "$err" 'rdmareg: *mounted nodev*'
	contained 0 "$node"
	expect output "$out" "*skip watch *is loaded, but /dev/rdmareg-watch is missing*$dev works"
	contained 0 "$node; mknod /dev/rdmareg-watch c $(tr : ' ' </sys/class/misc/rdmareg-watch/dev)"
	expect output "$out" '*ok   watch *'

	# This root has every capability, but only in its own user namespace.
	run 1 prlimit --memlock=4096 unshare --map-root-user rdmareg doctor
	expect output "$out" "*FAIL memlock*'--ulimit memlock=*"
	run 1 unshare --net rdmareg doctor
	expect output "$out$err" "*this network namespace*the host's network*"
}

test_a_device_cgroup_is_not_blamed_on_the_mode() {
	local group=$scratch/devices/denied

	mkdir "$scratch/devices"
	mount -t cgroup -o devices none "$scratch/devices"
	afterwards "umount $scratch/devices"
	mkdir "$group"
	afterwards "rmdir $group"
	echo "c $(</sys/class/misc/rdmareg/dev) rw" >"$group/devices.deny"
	run 1 sh -c "echo 0 >$group/cgroup.procs && exec rdmareg doctor"
	expect error "$err" 'rdmareg: *a device cgroup or a security policy denies /dev/rdmareg;*'
}

test_ls_describes_every_kind_of_object_in_JSON() {
	local owner='.domains[] | select(.regions != [])'

	hold holder
	run 0 "${as_user[@]}" rdmareg ls --json
	json '.devices[] | [.name, .transport, .ports, .max_fast_length, .flags[0]]' \
		"[\"$dev\",\"roce\",1,2097152,\"atomics\"]"
	json '.devices[].dma' "\"${RDMAREG_TEST_DMA:-virtual}\""
	json "$owner | [.device, .owner, .pid, .uid, .registrations, .revocations]" \
		"[\"$dev\",\"holder\",$pid,1000,2,1]"
	json "$owner | .regions[0] | [.addr, .iova, .length, .rkey, .access]" \
		"[\"$addr\",\"$addr\",5000,\"$rkey\",[\"local-write\",\"remote-write\",\"remote-read\"]]"
	json "$owner | [.regions[].revoked]" '[false,true]'
	json "$owner | .addresses[] | [.dgid, .dmac, .hop_limit, .traffic_class, .stale]" \
		"[\"::ffff:$ip\",\"$(<"/sys/class/net/$link/address")\",7,32,false]"
	json "$owner | [.conns[].local, .dgrams[].qkey]" "[\"$ip:$port\",\"0x1234\"]"
	json '.domains[] | select(.regions == []) | [.conns[].peer, .dgrams]' "[\"$ip:$port\",[]]"
}

test_ls_gives_each_object_a_line_of_text() {
	hold holder
	run 0 "${as_user[@]}" rdmareg ls
	expect kinds "$(grep -oE '^ *[a-z]+' <<<"$out" | tr ' \n' '_ ')" \
		'device domain __region __region __address __conn __dgram domain __conn listener '
	expect output "$out" "*owner=holder pid=$pid *addr=$addr *length=5000 *rkey=$rkey * revoked*"
}

test_ls_shows_all_of_a_long_listing_once() {
	hold holder 700
	run 0 rdmareg ls --json
	json '[.domains[].regions[] | select(.access == ["local-read"]).length] | sort == [range(1; 701)]' true
}

test_ls_shows_keys_only_to_their_owner() {
	hold holder
	run 0 rdmareg ls --json
	json '[.domains[].regions[] | [.length, has("lkey"), has("rkey")]]' \
		'[[5000,false,false],[100,false,false]]'
	json '[.domains[].dgrams[] | has("qkey")]' '[false]'
	run 0 rdmareg ls
	expect 'lines with keys' "$(grep -c key= <<<"$out" || true)" 0
	run 0 "${as_other[@]}" rdmareg ls --json
	json .domains '[]'
}

# shows_name BYTES JSON TEXT
shows_name() {
	hold "$1"
	run 0 rdmareg ls --json
	jq empty "$scratch/out"
	grep -F "\"owner\":$2,\"pid\":$pid," "$scratch/out"
	run 0 rdmareg ls
	grep -F " owner=$3 pid=$pid " "$scratch/out"
}

test_ls_keeps_any_process_name_text() {
	shows_name $'a"b\\c\n\e[0m\x7f' '"a\"b\\c\u000a\u001b[0m\u007f"' 'a\x22b\x5cc\x0a\x1b[0m\x7f'
	shows_name 'x pid=1' '"x pid=1"' '"x pid=1"'
	shows_name $'\xc3\xa9\xc2\x9b\xf0\x9f\x98\x80' $'"\xc3\xa9\\u009b\xf0\x9f\x98\x80"' \
		'\xc3\xa9\xc2\x9b\xf0\x9f\x98\x80'
	# Not UTF-8: a stray byte, an overlong form, a surrogate, a cut character.
	shows_name $'\xff\xc0\xaf\xed\xa0\x80\xe2\x82' "\"$(printf '\\ufffd%.0s' {1..8})\"" \
		'\xff\xc0\xaf\xed\xa0\x80\xe2\x82'
}

test_the_example_lends_a_buffer_and_takes_it_back() {
	run 0 "${as_user[@]}" build/examples/lend "$ip"
	expect output "$out" "the peer read 'lent memory' and wrote 'from the peer'
cannot write 16 bytes *: the peer refused the key*
the buffer still holds 'from the peer'"
	run 2 build/examples/lend
}

test_an_owner_survives_a_peer_that_never_acknowledges_its_last_message() {
	start build/tests/demo/owner "$ip" 7472
	read -r <&"$output"
	run 0 build/tests/tools/hasty "$ip" 7472 connect
	ends "$pid" 0

	start build/tests/tools/hasty "$ip" 7471 listen
	read -r <&"$output"
	run 0 build/examples/lend-part "$ip"
	ends "$pid" 0
}

test_the_verbs_example_hits_and_sees_new_pages() {
	run 0 build/examples/cached-verbs 1
	expect output "$out" "received 'old pages': hits 99, misses 1
received 'new pages': hits 198, misses 2"
}

chmod 0666 /dev/rdmareg /dev/rdmareg-watch
run_tests
