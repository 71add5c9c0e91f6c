# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# --gdb: stop the guest between loading the modules and running the command, and
# tell the user how to attach.
# shellcheck disable=SC2154

# ask_monitor COMMAND REGEX: prints the part of the answer that matches.
ask_monitor() {
	local tries

	echo "$1" >&"$monitor_fd"
	for ((tries = 0; tries < 300; tries++)); do
		grep -aoE -m1 "$2" "$run_dir/monitor.out" && return
		sleep 0.1
	done
	die "QEMU did not answer '$1'"
}

gdb_quote() {
	local text=${1//\\/\\\\}

	printf '"%s"' "${text//\"/\\\"}"
}

# note_sections INDEX ARG...: tell gdb where the guest loaded own_modules[INDEX].
note_sections() {
	echo "add-symbol-file $(gdb_quote "${own_modules[$1]}") ${*:2}" >>"$run_dir/symbols"
}

await_gdb() {
	local address

	address=$(ask_monitor 'info chardev' '127\.0\.0\.1:[0-9]+')
	echo stop >&"$monitor_fd"
	ask_monitor 'info status' 'VM status: paused' >/dev/null
	{
		echo 'set confirm off'
		echo "file $(gdb_quote "$kernel_dir/vmlinux")"
		[[ ! -e $run_dir/symbols ]] || cat "$run_dir/symbols"
		echo "target remote $address"
	} >"$run_dir/gdb"
	# The guest reads this once gdb lets it go on.
	echo go 1<>"$run_dir/go.in"
	say "stopped before the command; attach to $address with: gdb -x $(printf %q "$run_dir/gdb")"
}
