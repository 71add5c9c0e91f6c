# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2016
#
# What the tests of the rdmareg command share.

. "$(dirname "${BASH_SOURCE[0]}")/../../rig/tap.sh"

ip=${RDMAREG_TEST_IP:?run this test with make test}
as_user=(setpriv --reuid 1000 --regid 1000 --clear-groups)
as=()

# run STATUS COMMAND...: expects that status, and sets $out and $err.
run() {
	local status=0

	"${@:2}" >"$scratch/out" 2>"$scratch/err" || status=$?
	out=$(<"$scratch/out") err=$(<"$scratch/err")
	expect "the status of ${*:2} ($out$err)" "$status" "$1"
}

# afterwards COMMAND: runs when the test ends, the latest first.
afterwards() {
	undo="$1; ${undo-}"
	trap 'set +e; trap - ERR; eval "$undo"' EXIT
}

# Until the test ends, user memory is pinned and fast-registered.
force_fast_reg() {
	local parameter=/sys/module/rdmareg/parameters/force_fast_reg

	afterwards "echo $(<"$parameter") >$parameter"
	echo Y >"$parameter"
}

# misuse MESSAGE ARGUMENT...
misuse() {
	run 2 rdmareg "${@:2}"
	expect output "$out" ''
	expect error "$err" "rdmareg: $1; run 'rdmareg *--help'"
}

# start COMMAND...: in the background. Sets $pid, and $output to a descriptor
# that reads its output. Its errors go to the file $errors.
start() {
	started=$((${started-0} + 1))
	errors=$scratch/errors.$started
	mkfifo "$scratch/output.$started"
	"$@" <&0 >"$scratch/output.$started" 2>"$errors" &
	pid=$!
	afterwards "kill -KILL $pid; wait $pid"
	exec {output}<"$scratch/output.$started"
}

# ends PID STATUS
ends() {
	local status=0

	wait "$1" || status=$?
	undo=${undo/"kill -KILL $1; wait $1; "/}
	expect "the status of $1 ($(cat "$scratch"/errors.*))" "$status" "$2"
}

# serve FILE [OPTION]...: through $as, at $listen. Sets $server, $url and $log.
serve() {
	local line

	start "${as[@]}" rdmareg serve --listen "${listen-$ip:0}" "$@"
	server=$pid log=$errors
	read -r line <&"$output" || expect "the server's errors" "$(<"$log")" ''
	url=${line##* }
}

# random FILE SIZE
random() {
	head -c "$2" /dev/urandom >"$1"
}

# both_ways SIZE [OPTION]...: to a new server and back, through $as.
both_ways() {
	random "$scratch/original" "$1"
	echo 'what was there before' >"$scratch/served"
	chown -R 1000 "$scratch"
	serve "$scratch/served" --writable
	run 0 "${as[@]}" rdmareg cp "$scratch/original" "$url" "${@:2}"
	cmp "$scratch/original" "$scratch/served"
	run 0 "${as[@]}" rdmareg cp "$url" "$scratch/copy" "${@:2}"
	cmp "$scratch/original" "$scratch/copy"
	expect 'what cp printed' "$out$err" ''
}

# Without /proc a nameless file cannot be linked, so cp names its temporary one.
no_proc=(env "LD_LIBRARY_PATH=$PWD/build/lib"
	unshare --mount sh -c 'mount -t tmpfs none /proc && exec "$@"' -)
