# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
#
# The bench suite. Each kernel is booted twice: first with a clock that counts
# instructions, and then with a clock that counts time. Load on the host does not
# change an instruction count, so those boots run side by side. A timed boot runs
# alone. The output of each boot is kept in $logs/KERNEL-CLOCK.txt.
#
# A benchmark may have a part of the same name in tests/bench/host/. That runs last,
# on the host itself and with no module, and its output is kept in $logs/host.txt.

logs=${LOGS:-build/bench-logs}
programs=()
host_programs=()

# select_benchmarks [NAME]...: fills programs and host_programs.
select_benchmarks() {
	local -A program_of=()
	local source name all=()

	for source in tests/bench/*.{c,sh}; do
		[[ -e $source ]] || continue
		name=$(basename "${source%.*}")
		all+=("$name")
		program_of[$name]=$source
		[[ $source == *.sh ]] || program_of[$name]=build/${source%.c}
	done
	(($#)) || set -- "${all[@]}"
	for name; do
		[[ ${program_of[$name]-} ]] || die "no benchmark '$name'; choose from ${all[*]}"
		programs+=("${program_of[$name]}")
		[[ ! -e tests/bench/host/$name.c ]] || host_programs+=("build/tests/bench/host/$name")
	done
}

# measure CLOCK RIG-OPTIONS KERNEL...: boot the kernels side by side, and show
# their outputs one after another.
measure() {
	local -A pid_of=()
	local clock=$1 options kernel status=0

	read -ra options <<<"$2"
	shift 2
	for kernel; do
		: >"$logs/$kernel-$clock.txt"
		RDMAREG_TEST_CLOCK=$clock boot "$kernel" "${options[@]}" --timeout 1800 \
			--log "$logs/$kernel-$clock.kernel.log" \
			-- tests/runner/guest/bench "${programs[@]}" \
			>>"$logs/$kernel-$clock.txt" 2>&1 &
		pid_of[$kernel]=$!
	done
	for kernel; do
		tail -c +1 -f --pid "${pid_of[$kernel]}" "$logs/$kernel-$clock.txt"
		wait "${pid_of[$kernel]}" || status=1
	done
	return "$status"
}

measure_on_host() {
	local program status=0

	echo "== The host's own CPUs, with a stand-in for the device" >"$logs/host.txt"
	for program in "${host_programs[@]}"; do
		"$program" >>"$logs/host.txt" 2>&1 || status=1
	done
	cat "$logs/host.txt"
	return "$status"
}

run_suite() {
	local names=("$@") cores kernel i status=0

	(($#)) || read -ra names <<<"${RDMAREG_TEST_BENCH-}"
	select_benchmarks "${names[@]}"
	mkdir -p "$logs"
	# A guest that had to share a core could reach its time limit.
	cores=$(nproc)
	for ((i = 0; i < ${#kernels[@]}; i += cores)); do
		measure instructions --icount "${kernels[@]:i:cores}" || status=1
	done
	for kernel in "${kernels[@]}"; do
		measure time '--cpus 1' "$kernel" || status=1
	done
	((${#host_programs[@]} == 0)) || measure_on_host || status=1
	return "$status"
}
