# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Messages, exit codes and locations that every host-side script shares.
# shellcheck disable=SC2034

readonly EXIT_SPLAT=122 EXIT_LEAK=123 EXIT_HANG=124 EXIT_RIG=125

vm_dir=$(realpath "${BASH_SOURCE[0]%/*}/..")
top_dir=${vm_dir%/tools/vm}
cache_dir=$(realpath -m \
	"${RDMAREG_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rdmareg}")
PATH=$PATH:/usr/sbin:/sbin

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "rig error: $*"
	exit "$EXIT_RIG"
}

need() {
	local -A package_of=([qemu-system-x86_64]=qemu-system-x86 [modprobe]=kmod
		[depmod]=kmod [objcopy]=binutils [xz]=xz-utils [ip]=iproute2
		[rdma]=iproute2 [setpriv]=util-linux)
	local program

	for program; do
		command -v "$program" >/dev/null ||
			die "$program is missing; install ${package_of[$program]:-$program}"
	done
}
