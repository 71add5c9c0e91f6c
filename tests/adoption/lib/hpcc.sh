# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# The HPC Challenge benchmark, which checks its own results, on two ranks under
# "rdmareg run".

. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# hpcc ignores the first two lines, and whatever follows the values on a line.
parameters() {
	cat <<-END
		The input of hpcc
		for a small problem
		HPL.out  output file
		8        write to hpccoutf.txt
		1        one problem,
		128      of this order
		1        one block size,
		32       this one
		0        map the ranks by rows
		1        one grid,
		1        of this many rows
		2        and columns
		16.0     the largest residual that passes
		1        one panel factorisation,
		2        right-looking
		1        one end of the recursion,
		4        at this many columns
		1        one division of a panel,
		2        in two
		1        one recursive factorisation,
		1        Crout's
		1        one broadcast,
		1        the modified ring
		1        one look-ahead,
		1        of this depth
		2        mixed swapping,
		64       with this threshold
		0        L1 is transposed
		0        U is transposed
		1        equilibrate
		8        alignment, in doubles
		The rest is for PTRANS.
		0        no more orders
		0
		0        no more block sizes
		0
	END
}

# Success covers HPL, PTRANS and DGEMM; the other parts report for themselves.
passed() {
	local line

	for line in Success=1 CommWorldProcs=2 'End of HPC Challenge tests.' \
		MPIRandomAccess_Errors=0 MPIRandomAccess_LCG_Errors=0; do
		grep -Fqx "$line" "$1" || { echo "# hpcc did not write $line" && return 1; }
	done
	! grep -E 'FAILED|\(failed\)|Failed Validation' "$1" &&
		awk -F= '$1 == "MPIFFT_maxErr" { ok = $2 >= 0 && $2 < 1e-12 } END { exit !ok }' "$1"
}

# run_hpcc ucx|ofi LIBRARY
run_hpcc() {
	local dir

	dir=$(mktemp -d)
	parameters >"$dir/hpccinf.txt"
	OPENBLAS_NUM_THREADS=1 relay rig-mpirun "$1" -np 2 --wdir "$dir" \
		"${with_libraries[@]}" rdmareg run --verbose hpcc &&
		passed "$dir/hpccoutf.txt"
	result $? "hpcc passes its checks over $2"
	reported "$2" 'registrations watched'
	result $? "rdmareg run reports registrations of $2, and no warning"
	rm -r "$dir"
}
