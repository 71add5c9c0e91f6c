#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# injection.sh on|off: put rdmareg_flaky.ko in front of the device's driver, and
# where the kernel can, let any allocation of a task that asks for it fail.
set -eu

# set_knob KNOB VALUE KIND...
set_knob() {
	local kind

	[[ -d /sys/kernel/debug/failslab ]] || return 0
	for kind in "${@:3}"; do
		echo "$2" >"/sys/kernel/debug/$kind/$1"
	done
}

case $* in
on)
	set_knob verbose 0 failslab fail_page_alloc fail_usercopy
	set_knob task-filter Y failslab fail_page_alloc
	set_knob times -1 failslab fail_page_alloc
	set_knob ignore-gfp-wait N failslab fail_page_alloc
	set_knob ignore-gfp-highmem N fail_page_alloc
	set_knob min-order 0 fail_page_alloc
	set_knob probability 100 failslab fail_page_alloc
	insmod "$RDMAREG_MODULE_DIR/rdmareg_flaky.ko" device="$RDMAREG_TEST_DEV"
	;;
off)
	set_knob probability 0 failslab fail_page_alloc
	rmmod rdmareg_flaky
	;;
*)
	echo "usage: injection.sh on|off" >&2
	exit 2
	;;
esac
