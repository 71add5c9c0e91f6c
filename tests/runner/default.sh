# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
#
# The default suite, and its variants debug, 32 and fast-reg. The kernels run side
# by side, and then the host's programs run. Each guest, and the host, leaves a
# file of results in its own directory of $logs.

. tests/runner/select.sh

logs=${LOGS:-build/test-logs}

# show LABEL: label each line of the output, and keep a copy.
show() {
	tee "$logs/$1/output" | sed -u "s/^/[$1] /"
}

# run_guest PLACE LABEL KERNEL RIG-OPTION...
run_guest() {
	local dir=$logs/$2 limit=${RDMAREG_TEST_TIMEOUT:-300} programs count

	mapfile -t programs < <(programs_for "$1" "$3")
	count=${#programs[@]}
	((count)) || return 0
	[[ $3 != debug ]] || limit=${RDMAREG_TEST_TIMEOUT:-3600}
	# Most programs take seconds, so seven time limits suffice for a whole guest.
	((count <= 7)) || count=7
	mkdir -p "$dir"
	RDMAREG_TEST_TIMEOUT=$limit boot "${@:3}" --output "$logs" \
		--log "$dir/kernel.log" --timeout $((limit * count + 60)) \
		-- tests/runner/guest/default "$dir" "${programs[@]}" 2>&1 |
		show "$2" ||
		echo "failed $(tail -n 1 "$dir/output")" >>"$dir/results"
	[[ -s $dir/results ]] || echo "failed the guest ran no test" >"$dir/results"
}

# The debug kernel is slow, so several guests share the programs. Each guest
# claims the next program that no other guest has claimed.
run_debug_guests() {
	local count=${GUESTS:-$(nproc)} programs i

	read -ra programs <<<"${programs_in[main]}"
	((count <= 4)) || count=4
	((count <= ${#programs[@]})) || count=${#programs[@]}
	mkdir -p "$logs/claims"
	for ((i = 1; i <= count; i++)); do
		RDMAREG_TEST_CLAIMS=$logs/claims run_guest main "debug-$i" debug --memory 6G &
	done
	wait
	for i in "${programs[@]}"; do
		[[ -d $logs/claims/${i//\//_} ]] || echo "failed $i: no guest ran it"
	done >"$logs/claims/results"
}

# run_dma_guest MODE KERNEL: the rig refuses --dma for a kernel whose rxe it cannot patch.
run_dma_guest() {
	local label=$2-$1 program

	if [[ ! $2 =~ ^(5\.10|previous|newest)$ ]]; then
		dma=$1 run_guest "$1" "$label" "$2" --memory 6G
		return
	fi
	for program in ${programs_in[$1]}; do
		mkdir -p "$logs/$label"
		echo "skipped ${program##*/}: the rig has no --dma for this kernel" \
			>>"$logs/$label/results"
	done
}

run_kernel() {
	if [[ $1 == debug ]]; then
		run_debug_guests
	else
		run_guest main "$1" "$1" --memory 6G
	fi
	run_dma_guest iommu "$1"
	run_dma_guest bounce "$1"
	run_guest numa "$1-numa" "$1" --memory 2G --numa
	# These programs measure memory use, which the debug kernel's checks inflate.
	run_guest small "$1-small" "${1/debug/6.12}" --memory 512M
}

run_host() {
	local programs

	read -ra programs <<<"${programs_in[host]}"
	((${#programs[@]})) || return 0
	mkdir -p "$logs/host"
	RDMAREG_TEST_KERNEL=${kernels[-1]} RDMAREG_TEST_TIMEOUT=900 \
		tests/runner/tap "$logs/host/results" "${programs[@]}" 2>&1 |
		show host || echo "failed the runner" >>"$logs/host/results"
}

summarise() {
	awk '{ count[$1]++ }
	     $1 != "passed" {
		depth = split(FILENAME, path, "/")
		print toupper($1) " [" path[depth - 1] "]" substr($0, length($1) + 1)
	     }
	     END {
		printf "%d passed, %d failed, %d skipped\n",
			count["passed"], count["failed"], count["skipped"]
		exit count["failed"] || !count["passed"]
	     }' "$logs"/*/results
}

run_suite() {
	local kernel

	select_programs "$@"
	rm -rf "$logs"
	# The guest mounts another build over these directories.
	[[ -z ${RDMAREG_TEST_BUILD-} ]] || mkdir -p build/{bin,lib,examples,tests}
	for kernel in "${kernels[@]}"; do
		run_kernel "$kernel" &
	done
	wait
	run_host
	summarise
}
