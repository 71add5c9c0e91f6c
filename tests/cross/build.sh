# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# What the checks of other systems share. Source it from the top of the checkout.

. tests/rig/tap.sh

# silently COMMAND...: the linker's and modpost's warnings do not fail a build.
silently() {
	local said status=0

	said=$("$@" 2>&1) || status=$?
	expect "the output of $1" "$said" ''
	return "$status"
}

# build_user NAME COMPILER TRIPLET: into build/NAME, against "fetch NAME" alone.
build_user() {
	local root libs

	root=$(tests/cross/fetch "$1")/root
	libs=$root/usr/lib/$3
	silently env -u MAKEFLAGS -u MAKELEVEL make -s -j"$(nproc)" V=1 "B=build/$1" \
		CC="${2@Q} --sysroot=${root@Q}" CFLAGS='-O2 -Werror' \
		LDFLAGS="-B${libs@Q} -Wl,-rpath-link,${libs@Q}:${root@Q}/lib/$3" \
		user-programs
}
