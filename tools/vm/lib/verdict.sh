# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Turning what the guest did into an exit code and a last line.
# shellcheck disable=SC2154

readonly STALL="soft lockup|rcu.* (self-)?detected (expedited )?stall|\
INFO: task .* blocked for|unregister_netdevice: waiting"
readonly SPLAT="WARNING:|BUG[: ]|Oops|general protection fault|Kernel panic|UBSAN:|\
refcount_t:|ODEBUG:|turning off the locking|list_(add|del) corruption|Call Trace:|\
DMA fault:|$STALL"
readonly SLAB_LEAK='[Oo]bjects remaining|still has objects'

finish() {
	say "$2"
	exit "$1"
}

# One stall already fails the run. After three, the guest is taken to be hung.
keeps_stalling() {
	(($(sed -En "/rdmareg-vm: started/,\${/$STALL/p}" "$run_dir/console" | wc -l) >= 3))
}

# Prints the task dump, without the idle kernel threads.
show_tasks() {
	sed -n '/sysrq: Show/,$p' "$run_dir/kernel.log" | awk '
		function flush() {
			if (task !~ /state:I/ && task !~ /state:S.* kthread\+/)
				printf "%s", task
			task = ""
		}
		# Read on, or sed would die of a broken pipe.
		/Sched Debug Version/ { done = 1 }
		done { next }
		/ task:.* state:/ { flush() }
		!/\] +(\? |R[A-Z0-9]+: |Code: |<\/?TASK>)/ { task = task $0 "\n" }
		END { flush() }' >&2
}

show_report() {
	grep -aE -m1 -B3 -A70 "$SPLAT" "$run_dir/job.log" >&2
}

judge_boot() {
	tail -n 30 "$run_dir/kernel.log" "$run_dir/qemu.log" -q >&2
	[[ $ending != error ]] || die "$detail"
	die "the guest did not boot"
}

judge() {
	local report why during='the command'

	tr -d '\r' <"$run_dir/console" >"$run_dir/kernel.log"
	[[ $phase != boot ]] || judge_boot
	[[ $phase != unload ]] || during='unloading'

	sed -n '/rdmareg-vm: started/,$p' "$run_dir/kernel.log" >"$run_dir/job.log"
	# The task dump that the rig asked for has call traces, but is not a splat.
	[[ $ending != hang ]] || sed -i '/sysrq: Show/,$d' "$run_dir/job.log"
	report=$(grep -aE -m1 "$SPLAT" "$run_dir/job.log") || true
	report=${report#\[*\] }
	[[ -z $report ]] || show_report

	if [[ $ending == hang ]]; then
		show_tasks
		why="had not finished after $timeout s"
		[[ $detail == timeout ]] || why="kept stalling: $report"
		[[ $report && ! $report =~ $STALL ]] ||
			finish "$EXIT_HANG" "hang: $during $why"
	fi
	[[ ! $report =~ $SLAB_LEAK ]] || finish "$EXIT_LEAK" "leak: $report"
	[[ -z $report ]] || finish "$EXIT_SPLAT" "splat: $report"

	case $ending in
	leak) finish "$EXIT_LEAK" "leak: $detail" ;;
	error | died)
		tail -n 10 "$run_dir/job.log" "$run_dir/qemu.log" -q >&2
		die "${detail:-the guest stopped during $during}"
		;;
	esac
	((command_status)) || finish 0 "ok"
	report="failure: the command exited with status $command_status"
	((command_status < EXIT_SPLAT || command_status > EXIT_RIG)) ||
		command_status=1
	finish "$command_status" "$report"
}
