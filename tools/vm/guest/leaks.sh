# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Unloads the modules, and checks that no resource count is higher than at the start.

declare -A counts=() start=()

# Fills counts. A device that a test added is compared with rxe0's first counts.
count_resources() {
	local words name value file i pinned=0

	counts=()
	while read -ra words; do
		for ((i = 2; i < ${#words[@]}; i += 2)); do
			counts[${words[1]} ${words[i]}]=${words[i + 1]}
		done
	done <<<"$(rdma resource show)"

	echo 1 >/proc/sys/vm/stat_refresh
	while read -r name value; do
		case $name in
		nr_foll_pin_acquired) pinned=$((pinned + value)) ;;
		nr_foll_pin_released) pinned=$((pinned - value)) ;;
		esac
	done <<<"$(</proc/vmstat)"
	counts[memory: pinned pages]=$pinned

	for file in /sys/fs/cgroup/*/rdma.current; do
		[[ -e $file ]] || continue
		name=${file#/sys/fs/cgroup/}
		while read -ra words; do
			for value in "${words[@]:1}"; do
				counts[cgroup ${name%/*} on ${words[0]}: ${value%=*}]=${value#*=}
			done
		done <"$file"
	done
}

note_resources() {
	local key

	count_resources
	for key in "${!counts[@]}"; do
		start[${key##*: }]=${counts[$key]}
	done
}

# Unloads every out-of-tree module, whoever loaded it. /proc/modules lists the
# newest first, so a module is unloaded before its dependencies.
unload_modules() {
	local name users taint

	while read -r name _ users _ _ _ taint; do
		[[ $taint == *O* ]] || continue
		# These two are the rig's own.
		[[ -z ${RDMAREG_TEST_DMA-} || ! $name =~ ^(rdma_rxe|rig_dma)$ ]] || continue
		rmmod "$name" 2>/dev/null ||
			echo "module $name will not unload (use count $users)"
	done <<<"$(</proc/modules)"
}

excess_resources() {
	local key was

	count_resources
	for key in "${!counts[@]}"; do
		was=${start[${key##*: }]-0}
		((counts[$key] <= was)) || echo "$key ${counts[$key]}, was $was"
	done
}

# Asks kmemleak, if the kernel has it. kmemleak reports only objects that are five
# seconds old, and that two scans in a row found unchanged and unreferenced.
unreferenced_memory() {
	local control=/sys/kernel/debug/kmemleak report

	[[ -e $control ]] || return 0
	sleep 5
	if ! { echo scan >"$control" && echo scan >"$control"; }; then
		echo 'kmemleak has turned itself off'
		return
	fi
	report=$(<"$control")
	[[ $report ]] || return 0
	echo "$report" >/dev/console
	echo "kmemleak finds $(grep -c '^unreferenced' <<<"$report") objects; see the kernel log"
}

# Prints the leaks and fails if there are any. Deferred work gets time to end.
find_leaks() {
	local pause found

	for pause in 0.1 0.4 1.5 ''; do
		found=$(unload_modules && excess_resources)
		[[ $found ]] || break
		[[ -z $pause ]] || sleep "$pause"
	done
	[[ $found ]] || found=$(unreferenced_memory)
	[[ $found ]] || return 0
	sort <<<"$found"
	return 1
}
