#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# In the guest: rdmareg ping against rdmareg ping --listen.

. "$(dirname "$0")/lib/command.sh"

ip6=$RDMAREG_TEST_IP6
link=$RDMAREG_TEST_NETDEV
ping=("${as_user[@]}" rdmareg ping)
quick=(--interval 0.01 --timeout 20)

# pings STATUS ARGUMENT...: as run.
pings() {
	run "$1" "${ping[@]}" "${@:2}"
}

# start merged COMMAND...: its errors come in order with its output.
merged() {
	exec "$@" 2>&1
}

# await PATTERN: reads from the latest command up to such a line; sets $line.
await() {
	local limit=$((SECONDS + 30))

	while ((SECONDS < limit)) && IFS= read -r -t 30 -u "$output" line; do
		echo "$line"
		# shellcheck disable=SC2053
		[[ $line != $1 ]] || return 0
	done
	echo "no line matched $1"
	return 1
}

# listen WHERE: sets $listener and $port.
listen() {
	start merged "${ping[@]}" --listen "$1"
	listener=$pid
	await 'listening on *'
	port=${line% (*} port=${port##*:}
}

test_bad_usage_is_named() {
	pings 0 --help
	expect help "$out" 'Usage: rdmareg ping *--interval*Examples:*'
	pings 2
	expect error "$err" '*no host was given*'
	pings 2 "$ip" --count 0
	expect error "$err" "*--count must be*'0'*"
	pings 2 "$ip" --size 15
	expect error "$err" '*--size must be from 16 to 4096 bytes*'
	pings 2 --listen "$ip" --count 1
	expect error "$err" '*--listen takes no other option*'
	pings 2 --listen 0.0.0.0
	expect error "$err" '*address of one device*'
}

test_round_trips_are_printed_with_the_address_and_a_summary() {
	local from_ip="64 bytes from $ip"

	pings 1 "$ip"
	expect error "$err" "rdmareg: *refused*ping --listen' run there?"
	listen "$ip"
	expect port "$port" 18520
	pings 2 --listen "$ip"
	expect error "$err" '*port 18520 is in use*'

	# A caller that speaks another protocol does the listener no harm.
	timeout 20 rping -c -a "$ip" -p "$port" -C 1 || :
	pings 0 "$ip" --count 3 "${quick[@]}"
	expect output "$out" "PING $ip:18520 (QP *): 64 bytes of data
address: from $ip ($RDMAREG_TEST_DEV port 1, GID *) to $ip at 02:00:00:00:00:01, hop limit 64
$from_ip: seq=1 time=*[0-9] ms
$from_ip: seq=2 time=*[0-9] ms
$from_ip: seq=3 time=*[0-9] ms

--- $ip:18520 ping statistics ---
3 packets transmitted, 3 received, 0% packet loss, time *ms
rtt min/avg/max/mdev = * ms"
	# The last line follows from those before it.
	awk -F '[ =/]+' '
		function near(a, b) { return a - b < 0.002 && b - a < 0.002 }
		/seq=/ { t = $8; sum += t; squares += t * t
			 if (!n++ || t < min) min = t; if (t > max) max = t }
		/^rtt/ { ok = min > 0 && near($6, min) && near($7, sum / n) &&
			 near($8, max) && near($9, sqrt(squares / n - (sum / n) ^ 2)) }
		END { exit !ok }' "$scratch/out"

	pings 0 "$ip" --count 1 --size 1K "${quick[@]}"
	expect output "$out" "*1024 bytes from $ip: seq=1 *"
	pings 2 "$ip" --size 4K
	expect error "$err" '*up to 1024 bytes, not 4096'
	kill -INT "$listener"
	ends "$listener" 0
}

test_a_host_may_be_a_name_or_ipv6_with_a_port() {
	listen "[$ip6]:0"
	pings 0 "[$ip6]:$port" --count 1 --size 16 "${quick[@]}"
	expect output "$out" "PING \[$ip6\]:$port *16 bytes from $ip6: seq=1 *"

	echo "$ip6 peer.invalid" >"$scratch/hosts"
	mount --bind "$scratch/hosts" /etc/hosts
	afterwards 'umount /etc/hosts'
	pings 0 "peer.invalid:$port" --count 1 "${quick[@]}"
	expect output "$out" "*64 bytes from $ip6: seq=1 *"
}

test_a_stale_address_is_asked_for_again_and_ctrl_c_gives_the_summary() {
	local source=${ip%.*}.7

	ip address add "$source/24" dev "$link"
	afterwards "ip address delete $source/24 dev $link"
	listen "$ip:0"
	start merged "${ping[@]}" "$ip:$port" --source "$source" --interval 0.1 --timeout 20
	await "address: from $source *"
	await '64 bytes from *'
	ip address delete "$source/24" dev "$link"
	await 'rdmareg: seq=*: cannot resolve *'
	ip address add "$source/24" dev "$link"
	await "address: from $source *"
	await '64 bytes from *'
	kill -INT "$pid"
	await '* packets transmitted, * received, +* errors, *% packet loss*'
	await 'rtt min/avg/max/mdev = *'
	ends "$pid" 0
}

test_a_faulty_listener_is_found_out() {
	start merged build/tests/tools/bad-echo
	await listening
	pings 1 "$ip"
	expect error "$err" "rdmareg: $ip:18520 did not answer as *"
	start merged "${ping[@]}" "$ip" --count 3 "${quick[@]}"
	await '64 bytes from *: seq=1 * ms (corrupted)'
	await '63 bytes from *: seq=2 * ms (corrupted)'
	await '* bytes from *'
	expect reply "$line" '*: seq=3 * ms'
	await '*: seq=3 * ms (duplicate)'
	kill -TERM "$pid"
	await '3 packets transmitted, 1 received, +1 duplicates, +2 corrupted, 66.6667% *'
	ends "$pid" 0
}

test_losses_on_a_wire_are_counted_and_a_removed_device_ends_both() {
	local lost=0 dropped

	afterwards 'rig-veth stop'
	rig-veth start
	listen 198.51.100.2:0

	tc qdisc change dev rv1 root netem delay 20ms
	pings 1 "198.51.100.2:$port" --source 198.51.100.1 --count 2 \
		--interval 0.2 --timeout 0.01
	expect output "$out" '*no reply: seq=1*
2 packets transmitted, 0 received, 100% packet loss, time *[0-9]ms'
	tc qdisc change dev rv1 root netem delay 0

	start merged "${ping[@]}" "198.51.100.2:$port" --source 198.51.100.1 \
		--interval 0.05 --timeout 1
	await 'address: from 198.51.100.1 (rxe1 *) to 198.51.100.2 at 02:00:00:00:01:02*'
	await '64 bytes from 198.51.100.2: * ms'
	rig-veth loss 50
	for lost in 1 2 3; do
		await 'no reply: seq=*'
	done
	rig-veth loss 0
	dropped=$(rig-veth dropped)
	((dropped > 0))
	await '64 bytes from 198.51.100.2: * ms'

	rig-veth stop
	await '* packets transmitted, *'
	[[ $line =~ ^([0-9]+)\ packets\ transmitted,\ ([0-9]+) ]]
	((BASH_REMATCH[1] - BASH_REMATCH[2] >= lost))
	expect summary "$line" '*, [1-9]*% packet loss*'
	ends "$pid" 2
	ends "$listener" 2
}

# sent LINK: how many packets with ToS 104 have left by it.
sent() {
	tc -s -j filter show dev "$1" egress | jq '[.. | .packets? // empty] | add'
}

test_tos_marks_the_packets_of_ping_serve_and_cp() {
	local end from=(--source 198.51.100.1) before

	misuse "--tos must be a number from 0 to 255, not '256'" ping "$ip" --tos 256
	misuse "--tos must be *, not '0x100'" cp a "rdma://$ip:1" --tos 0x100
	afterwards 'rig-veth stop'
	rig-veth start
	for end in rv0 rv1; do
		tc qdisc add dev $end clsact
		tc filter add dev $end egress protocol ip u32 match ip dsfield 104 0xfc action pass
	done

	start merged "${ping[@]}" --listen 198.51.100.2 --tos 104
	await 'listening on *'
	pings 0 198.51.100.2 "${from[@]}" --count 8 "${quick[@]}"
	(($(sent rv0) == 0 && $(sent rv1) >= 8))
	pings 0 198.51.100.2 "${from[@]}" --count 8 "${quick[@]}" --tos 0x68
	expect output "$out" '*, ToS 104, *'
	(($(sent rv0) >= 8))

	# Each of these copies takes 32 packets.
	random "$scratch/served" 32K
	listen=198.51.100.2:0 serve "$scratch/served" --writable --tos 104
	before=$(sent rv1)
	rdmareg cp "$url" "$scratch/copy" "${from[@]}"
	(($(sent rv1) >= before + 32))
	before=$(sent rv0)
	rdmareg cp "$scratch/copy" "$url" "${from[@]}" --tos 104
	(($(sent rv0) >= before + 32))
}

test_both_ends_outlive_changes_of_the_loss() {
	local share

	afterwards 'rig-veth stop'
	rig-veth start
	listen 198.51.100.2:0
	start "${ping[@]}" "198.51.100.2:$port" --source 198.51.100.1 \
		--interval 0.002 --timeout 20
	await '64 bytes from *'
	cat <&"$output" >/dev/null &
	for share in 1 0 1 0 1 0; do
		rig-veth loss "$share"
	done
	kill -INT "$pid" "$listener"
	ends "$pid" 0
	ends "$listener" 0
	expect errors "$(<"$errors")" '!(*endpoint ended*)'
}

run_tests
