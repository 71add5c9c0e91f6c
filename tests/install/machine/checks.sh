# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash source-path=SCRIPTDIR/..
#
# What must hold however rdmareg was installed. They run in order, in a guest,
# and print TAP. A step fails at its first failing command.

. machine/changes.sh

export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
# The emulated compiler is slow, so it is spared what it can be.
export KCFLAGS=-g0 CFLAGS=-O0

as_user() {
	setpriv --reuid=65534 --regid=65534 --clear-groups "$@"
}

the_changes_are_seen() {
	changed_files >/tmp/changes
	grep -Fx "added $prefix/bin/rdmareg" /tmp/changes
	grep 'modules.dep differ' /tmp/changes
}

only_our_module_is_installed_and_it_is_loaded() {
	[[ $(find "$modules/updates" -name '*.ko*' -printf '%f\n' | sed 's/\.xz$//' |
		LC_ALL=C sort | xargs) == 'rdmareg.ko rdmareg_watch.ko' ]]
	[[ -d /sys/module/rdmareg && -d /sys/module/rdmareg_watch ]]
}

udev_loads_the_module_and_opens_the_node() {
	rmmod rdmareg rdmareg_watch
	(exec -a systemd-udevd ./udevadm --daemon)
	./udevadm trigger --settle --action=add "/sys/class/infiniband/$RDMAREG_TEST_DEV"
	./udevadm settle
	chmod 600 /dev/rdmareg{,-watch}
	./udevadm trigger --settle /sys/class/misc/rdmareg{,-watch}
	./udevadm control --exit
	[[ $(stat -c %a /dev/rdmareg) == 666 && $(stat -c %a /dev/rdmareg-watch) == 666 ]]
}

doctor_passes_as_an_ordinary_user() {
	[[ $(command -v rdmareg) == "$prefix/bin/rdmareg" ]]
	as_user rdmareg doctor
}

run_preloads_the_installed_library() {
	as_user rdmareg run cat /proc/self/maps | grep " $prefix/lib/.*librdmareg-preload.so"
}

a_program_built_with_pkg_config_moves_bytes() {
	# shellcheck disable=SC2046
	cc -o /tmp/lend "$prefix/share/doc/rdmareg/examples/lend.c" \
		$(pkg-config --cflags --libs rdmareg)
	as_user /tmp/lend "$RDMAREG_TEST_IP" |
		tee /dev/stderr | grep "read 'lent memory' and wrote 'from the peer'"
}

a_foreign_module_moves_bytes() {
	cp -r foreign /tmp
	make -C "$modules/build" M=/tmp/foreign CONFIG_DEBUG_INFO_BTF_MODULES= modules
	modprobe --dump-modversions /tmp/foreign/foreign.ko | grep rdmareg_region_create
	insmod /tmp/foreign/foreign.ko address="$RDMAREG_TEST_IP"
	rmmod foreign
	dmesg | grep 'foreign: 4096 bytes read and compared'
}

devices_are_completed() {
	local COMP_WORDS=(rdmareg doctor '') COMP_CWORD=2 COMP_LINE='rdmareg doctor '
	local COMP_POINT=${#COMP_LINE}

	set +eu
	trap - ERR
	# shellcheck source=/dev/null
	. /usr/share/bash-completion/bash_completion
	__load_completion rdmareg && _rdmareg rdmareg
	[[ ${COMPREPLY[*]} == "$RDMAREG_TEST_DEV" ]]
}

nothing_is_left() {
	changed_files >/tmp/changes
	cat /tmp/changes
	[[ ! -s /tmp/changes ]]
	[[ ! -d /sys/module/rdmareg ]]
}

# run_steps PREFIX INSTALL REMOVE
run_steps() {
	local prefix=$1 step status number=0 failed=0 steps=(
		watch_files "$2" the_changes_are_seen
		only_our_module_is_installed_and_it_is_loaded
		doctor_passes_as_an_ordinary_user
		run_preloads_the_installed_library
		a_program_built_with_pkg_config_moves_bytes
		a_foreign_module_moves_bytes
		devices_are_completed
		udev_loads_the_module_and_opens_the_node
		"$3" nothing_is_left
	)

	echo "1..${#steps[@]}"
	for step in "${steps[@]}"; do
		SECONDS=0
		(
			set -eEuo pipefail
			trap 'echo "failed at line $LINENO: $BASH_COMMAND"' ERR
			"$step"
		) >/tmp/step.log 2>&1
		status=$?
		if ((status)); then
			tail -n 60 /tmp/step.log | sed 's/^/# /'
			printf 'not '
			failed=1
		fi
		echo "ok $((++number)) ${step//_/ } ($SECONDS s)"
		# Nothing else can pass without the first two.
		((failed == 0 || number > 2)) || break
	done
	return "$failed"
}
