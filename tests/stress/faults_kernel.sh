#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# faults_kernel.sh [PATTERN]: run the cases of tests/modules/faults/, or those
# whose names match an extended regular expression.
set -u

readonly DEBUGFS=/sys/kernel/debug
readonly INJECTION=${0%/*}/lib/injection.sh

if [[ ! -e $RDMAREG_MODULE_DIR/rdmareg_faults.ko ]]; then
	echo "1..1"
	echo "ok 1 faults # SKIP this kernel has no fault injection"
	exit 4
fi

"$INJECTION" on || exit
trap 'rmmod rdmareg_faults; "$INJECTION" off' EXIT
insmod "$RDMAREG_MODULE_DIR/rdmareg_faults.ko" device="$RDMAREG_TEST_DEV" \
	ip="$RDMAREG_TEST_IP" ip6="$RDMAREG_TEST_IP6" || exit

count=0 status=0 total=0
for case in "$DEBUGFS"/rdmareg_faults/cases/*; do
	name=${case##*/} before=$total began=$SECONDS
	[[ $name =~ ${1-.} ]] || continue
	count=$((count + 1))

	# Opening starts the case, and one read gives its verdict.
	verdict=$(dd if="$case" bs=512 count=1 status=none)
	read -r total <"$DEBUGFS/rdmareg_flaky/injected"
	echo "# $name: $((total - before)) faults in $((SECONDS - began)) s"
	if [[ $verdict == ok ]]; then
		echo "ok $count $name"
	else
		echo "# $verdict"
		echo "not ok $count $name"
		status=1
	fi
done
echo "# $total faults in all"
echo "1..$count"
exit $status
