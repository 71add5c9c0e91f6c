# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
#
# Reads tests/runner/table, and chooses the programs to run.

# For each place in the table, its chosen programs, separated by spaces.
declare -A programs_in=([main]='' [iommu]='' [bounce]='' [numa]='' [small]='' [host]='')

sources=()
declare -A places_of=() name_of=() when_of=() only_on=()

# row_applies WHEN: "named" and "split" are decided for each program, in select_programs.
row_applies() {
	case $1 in
	'' | named | split) true ;;
	debug) [[ ${kernels[*]} == *debug* ]] ;;
	native) [[ -z ${RDMAREG_TEST_BUILD-} ]] ;;
	*) die "tests/runner/table: there is no condition '$1'" ;;
	esac
}

# The table lists sources and not build products. So a program that failed to
# build counts as a failure, and a stale program whose source is gone is not run.
read_table() {
	local pattern places name when source stem

	while read -r pattern places name when; do
		[[ $pattern == [!#]* ]] || continue
		row_applies "$when" || continue
		for source in $pattern; do
			[[ -e $source ]] || die "tests/runner/table: nothing matches $pattern"
			[[ $source == *.c || -x $source ]] || continue
			[[ ${places_of[$source]-} ]] || sources+=("$source")
			places_of[$source]=$places when_of[$source]=$when
			stem=${source##*/}
			name_of[$source]=${stem%.*}
			[[ ${name:--} == - ]] || name_of[$source]=$name
		done
	done <tests/runner/table
}

# select_programs [NAME]...: fills programs_in.
select_programs() {
	local -A wanted=() found=()
	local name source program place places turn=0

	read_table
	for name; do
		wanted[${name%.sh}]=1
	done
	for source in "${sources[@]}"; do
		name=${name_of[$source]} places=${places_of[$source]} program=$source
		[[ ${wanted[$name]-} || ($# == 0 && ${when_of[$source]} != named) ]] || continue
		found[$name]=1
		[[ $source != *.c ]] || program=build/${source%.c}
		[[ -z ${SPLIT-} || ${when_of[$source]} != split ]] ||
			only_on[$program]=${kernels[turn++ % ${#kernels[@]}]}
		[[ -z $dma ]] || places=${places%%,*}
		for place in ${places//,/ }; do
			[[ -v programs_in[$place] ]] ||
				die "tests/runner/table: there is no place '$place'"
			programs_in[$place]+=" $program"
		done
	done
	for name in "${!wanted[@]}"; do
		[[ ${found[$name]-} ]] || die "there is no test named '$name'"
	done
}

# programs_for PLACE KERNEL: prints those of the place's programs that run on the kernel.
programs_for() {
	local program

	for program in ${programs_in[$1]}; do
		[[ ${only_on[$program]:-$2} != "$2" ]] || echo "$program"
	done
}
