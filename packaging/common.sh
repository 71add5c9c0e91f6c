# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
#
# What install and uninstall share. rules.mk sets the upper-case variables.

PATH=$PATH:/usr/sbin:/sbin

# One line for each file that was installed, and for each directory that had
# to be made, the latter ending in a slash. They lack DESTDIR.
# shellcheck disable=SC2034
manifest=$DATADIR/rdmareg/installed-files

say() {
	echo "${0##*/}: $*" >&2
}

die() {
	say "$@"
	exit 1
}

# Whether the files go into the running system, whose caches must then be updated.
is_live() {
	[[ -z $DESTDIR ]] && ((EUID == 0))
}

modules_are_live() {
	is_live && [[ -z $INSTALL_MOD_PATH ]]
}

check_directories() {
	local name

	for name in PREFIX {BIN,LIB,INCLUDE,DATA,MAN,DOC,PKGCONFIG,COMPLETION,UDEV}DIR; do
		[[ ${!name} == /* ]] || die "$name must be an absolute path, not '${!name}'"
		[[ ${!name} != *$'\n'* ]] || die "$name must not hold a newline"
	done
	[[ $LIBDIR != *:* ]] || die "LIBDIR must not hold a colon, at which the loader splits it"
	[[ $INSTALL_MOD_PATH == /* || -z $INSTALL_MOD_PATH ]] ||
		die "INSTALL_MOD_PATH must be an absolute path, not '$INSTALL_MOD_PATH'"
}
