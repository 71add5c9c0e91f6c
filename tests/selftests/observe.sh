#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# In the guest: tracers, "rdma resource", ls --watch and holders.
# shellcheck disable=SC2016

. "$(dirname "$0")/lib/command.sh"

dev=${RDMAREG_TEST_DEV:?run this test with make test}
borrow='insmod $RDMAREG_MODULE_DIR/rdmareg_borrower.ko'
tour="$borrow && rmmod rdmareg_borrower && build/tests/tools/tour 'a b=
\"' >\$0"

borrow() {
	eval "$borrow"
	afterwards 'rmmod rdmareg_borrower'
}

# Starts a user's process; sets $pid, and $domain to its domain with regions.
hold() {
	start "${as_user[@]}" build/tests/tools/hold holder
	read -r <&"$output"
	domain=$(rdmareg ls --json | jq '.domains[] | select(.user and .regions != []).id')
}

# shows_the_tour FILE: a tracer's text has each event, with the right values.
shows_the_tour() {
	local text domain port rkey line event

	read -r domain port rkey <"$scratch/tour"
	text=$(sed -nE 's/.*[ :]rdmareg_([a-z_]+): +/\1 /p' "$1")$'\n'
	while read -r line; do
		expect events $'\n'"$text" "*"$'\n'"$line"$'\n*'
	done <<-END
		device_add device=$dev client=rdmareg_borrower
		device_remove device=$dev client=rdmareg_borrower
		device_free device=$dev client=rdmareg_borrower
		domain_create domain=+([0-9]) device=$dev owner=rdmareg_borrower owner_pid=0
		pool_create domain=+([0-9]) id=2 size=2 quarantined=0
		pool_grow domain=+([0-9]) id=2 size=3 quarantined=0
		pool_fence domain=+([0-9]) id=2 size=3 quarantined=0
		pool_free domain=+([0-9]) id=2 size=3 quarantined=0
		region_create domain=+([0-9]) id=1 parent=0 addr=0x0 length=4096 access=remote-read kind=fast
		domain_create domain=$domain device=$dev owner=a?x20b?x3d?x0a?x22 owner_pid=+([0-9])
		listener_create local=$ip:$port
		listener_end local=$ip:$port why=ended
		listener_free local=$ip:$port
		conn_create domain=$domain id=1 qpn=+([0-9]) local=$ip:$port peer=$ip:+([0-9])
		region_create domain=$domain id=2 parent=0 addr=0x+([0-9a-f]) length=5000 access=local-write,remote-write,remote-read,mw-bind kind=user,fast
		region_create domain=$domain id=3 parent=2 addr=0x+([0-9a-f])008 length=100 access=remote-read kind=user,fast,window
		region_revoke domain=$domain id=4 why=expired
		domain_revoke domain=$domain device=$dev owner=+([! ]) owner_pid=+([0-9])
		region_revoke domain=$domain id=2 why=revoked
		region_revoke domain=$domain id=3 why=revoked
		fail cause=out-of-bounds error=-34 value=6000 limit=5000 caller=rdmareg_bounds_check
		endpoint_end domain=+([0-9]) id=1 type=conn why=remote-access
		endpoint_free domain=+([0-9]) id=1 type=conn why=remote-access
		dgram_create domain=$domain id=5 qpn=+([0-9]) port=1
		endpoint_free domain=$domain id=5 type=dgram why=ended
		address_create domain=$domain id=6 port=1 dgid=2001:db8:70::2
		address_stale domain=$domain id=6 port=1 dgid=2001:db8:70::2
		address_free domain=$domain id=6 port=1 dgid=2001:db8:70::2
		watch_start slot=5 addr=0x+([0-9a-f]) length=4096
		watch_fire slot=5 addr=0x+([0-9a-f]) length=4096
		watch_check slot=5 addr=0x+([0-9a-f]) length=4096 kept=0
		watch_stop slot=5 addr=0x+([0-9a-f]) length=4096
		attach_point_create domain=+([0-9]) id=1 name=test
		attach_point_free domain=+([0-9]) id=1 name=test
		region_free domain=$domain id=2 error=0
		domain_free domain=$domain device=$dev owner=+([! ]) owner_pid=+([0-9])
	END
	for event in create retire remove free; do
		grep -qE "^span_$event domain=[0-9]+ id=3 addr=0x\w+ length=300 keys=1 access=local-write," <<<"$text"
	done
	expect 'keys, kernel addresses and false failures' \
		"$(grep -E "=(0x)?($rkey|$((16#$rkey)))\b.*key|key=|ffff[0-9a-f]{12}|needs-local-write" <<<"$text" || true)" ''
}

test_trace_cmd_shows_each_life_and_failure() {
	run 0 trace-cmd record -o "$scratch/data" -e rdmareg sh -c "$tour" "$scratch/tour"
	run 0 trace-cmd report -N -i "$scratch/data"
	shows_the_tour "$scratch/out"
}

test_perf_shows_each_life_and_failure() {
	run 0 perf record -BN --no-bpf-event --synth=no -o "$scratch/data" -a \
		-e 'rdmareg:*' sh -c "$tour" "$scratch/tour"
	run 0 perf script -F event,trace -i "$scratch/data"
	shows_the_tour "$scratch/out"
}

# mishaps CASE: sets $out to the pools' bad news during that case of tests/modules.
mishaps() {
	run 0 trace-cmd record -o "$scratch/data" -e rdmareg_pool_fail \
		-e rdmareg_pool_quarantine build/tests/selftests/kernel -t "$1"
	expect "$1" "$out" '*pass:1 fail:0 *'
	run 0 trace-cmd report -N -i "$scratch/data"
	out=$(sed -nE 's/.* rdmareg_pool_(\w+): +domain=[0-9]+ id=[0-9]+/\1/p' <<<"$out" | uniq)
}

test_a_trace_names_the_step_of_a_pool_that_failed() {
	mishaps io.an_io_with_a_live_key_is_neither_released_nor_reused
	expect events "$out" 'fail step=map error=-16'
	mishaps recovery.a_post_that_fails_at_once_can_be_repeated_or_given_up
	expect events "$out" 'fail step=post error=-22'
	mishaps recovery.a_finish_on_a_full_send_queue_keeps_its_pages_until_the_fence
	expect events "$out" 'fail step=invalidate error=-12'
	mishaps io.a_peer_that_invalidates_another_ios_key_frees_neither
	expect events "$out" 'fail step=finish error=-71'
	mishaps recovery.an_abort_on_a_broken_qp_replaces_the_mrs
	expect events "$out" 'quarantine size=2 quarantined=2'
}

test_a_missed_release_is_logged_once() {
	dmesg -C
	mishaps mistakes.a_pool_lives_until_its_last_io_is_released
	expect events "$out" 'fail step=destroy error=-16'
	expect lines "$(dmesg | grep -c 'rdmareg_test destroyed a pool before releasing')" 1
	run 0 build/tests/selftests/adapter -t failure.a_quarantined_io_keeps_its_pool_until_it_is_released
	expect 'lines with a quarantined I/O' "$(dmesg | grep -c 'destroyed a pool before releasing')" 2
}

test_the_status_of_a_failed_request_is_logged_and_traced() {
	dmesg -C
	run 0 trace-cmd record -o "$scratch/data" -e rdmareg_request_fail \
		build/tests/selftests/adapter -t failure.a_rejected_request_flushes_the_drivers_own
	expect case "$out" '*pass:1 fail:0 *'
	run 0 trace-cmd report -N -i "$scratch/data"
	expect events "$out" '*adapter0 request=REG_MR status=6 *adapter0 request=LOCAL_INV status=6 *'
	expect log "$(dmesg | grep 'rdmareg: .* failed: ')" \
		'*REG_MR failed: memory bind operation error (6)*LOCAL_INV failed: memory bind*'
}

# names TYPE: the distinct names of rdmareg's resources.
names() {
	rdma -j resource show "$1" | grep -oP '"comm":"\Krdma[^"]*' | sort -u | xargs
}

test_rdma_resource_names_the_driver_or_the_domain() {
	local peer type

	borrow
	hold
	peer=$((domain + 1))
	for type in pd cq; do
		expect "$type" "$(names "$type")" \
			"$(printf '%s\n' "rdmareg:$domain" "rdmareg:$peer" rdmareg_borrower | sort | xargs)"
	done
	expect qp "$(names qp)" rdmareg
	expect mr "$(names mr)" "rdmareg:$domain*rdmareg_borrower"
	expect cm_id "$(names cm_id)" "rdmareg rdmareg:$peer"
}

test_holders_names_a_driver_and_its_loans_only_to_root() {
	borrow
	domain=$(rdmareg ls --json | jq '.domains[0].id')
	run 0 rdmareg holders "$domain.1"
	expect output "$out" "domain id=$domain device=$dev owner=rdmareg_borrower *
  region id=1 addr=0x0 length=4096 holders=2
    holder type=borrowers count=1
    holder type=driver count=2"
	run 1 "${as_user[@]}" rdmareg holders "$domain"
	expect error "$err" "rdmareg: you can see no domain $domain; *"
	run 1 rdmareg holders "$domain.2"
	expect error "$err" "rdmareg: domain $domain has no region 2; *"
}

test_ls_shows_an_idle_server_to_its_user_and_to_root() {
	local as=("${as_user[@]}") address

	echo text >"$scratch/served"
	chmod -R a+rX "$scratch"
	serve "$scratch/served"
	address=$(grep -oE "$ip:[0-9]+" <<<"$url")
	run 0 "${as_user[@]}" rdmareg ls
	expect listing "$out" "*listener local=$address owner=rdmareg pid=$server uid=1000 *"
	run 0 rdmareg ls --json
	expect listeners "$(jq -c '[.listeners[] | [.local, .pid, .pending]]' <<<"$out")" \
		"\[\[\"$address\",$server,0\]\]"
	run 0 setpriv --reuid 1001 --regid 1001 --clear-groups rdmareg ls --json
	expect "another user's view" "$(jq '.listeners | length' <<<"$out")" 0
}

test_bad_usage_is_named() {
	misuse 'no domain was given' holders
	misuse "unexpected argument '2'" holders 1 2
	misuse "DOMAIN * 'x'" holders x.1
	misuse "REGION * '2.3'" holders 1.2.3
	misuse "REGION * '0'" holders 1.0
	misuse '--interval needs --watch' ls --interval 1
	misuse "--interval * '0'" ls --watch --interval 0
}

test_watch_prints_each_change_and_ends_on_a_signal() {
	local watcher lines line

	start rdmareg ls --watch --json --interval 0.05
	watcher=$pid lines=$output
	read -r -t 60 line <&"$lines"
	expect 'the first listing' "$line" '{"devices":*,"domains":??,"listeners":??,"arenas":??,"caches":??}'
	read -r -t 0.3 line <&"$lines" && expect 'a listing with no change' "$line" ''
	borrow
	until [[ $line == *'"size":3,'* ]]; do
		read -r -t 60 line <&"$lines"
	done
	expect owner "$(jq -r '.domains[].owner' <<<"$line")" rdmareg_borrower
	kill -INT "$watcher"
	ends "$watcher" 0
	expect errors "$(<"$errors")" ''
}

test_watch_ends_with_its_reader_though_nothing_changes() {
	run 0 timeout 60 bash -o pipefail -c 'rdmareg ls --watch --interval 3600 | head -n 2'
	expect output "$out$err" "device name=$dev *[0-9]"
	run 1 timeout 60 sh -c 'rdmareg ls --watch >/dev/full'
	expect error "$err" 'rdmareg: cannot write the output*'
}

run_tests
