# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# --kernel 5.10: the kernel of Debian 11.

fill_bullseye_kernel() {
	use_suites bullseye bullseye-security
	fill_kernel amd64
	rm -r apt apt.lock
	# The headers ask for gcc-10, which Debian 12 does not have.
	echo 'CC = gcc' >>build/.kernelvariables
}
