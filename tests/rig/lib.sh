# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034
#
# What the tests that start the rig share.

. "$(dirname "${BASH_SOURCE[0]}")/tap.sh"

rig=$PWD/tools/vm/rdmareg-vm
kernel=${RDMAREG_TEST_KERNEL:-6.12}
kernel_dir=$(tools/vm/fetch kernel "$kernel") || exit
small=(--kernel "$kernel" --memory 768M --cpus 1)

# ends_with STATUS LAST-LINE RIG-ARG...: sets out and err.
ends_with() {
	local status=0

	"$rig" "${small[@]}" "${@:3}" \
		>"$scratch/out" 2>"$scratch/err" || status=$?
	out=$(<"$scratch/out") err=$(<"$scratch/err")
	echo "$err"
	expect status "$status" "$1"
	expect 'last line' "${err##*$'\n'}" "rdmareg-vm: $2"
}
