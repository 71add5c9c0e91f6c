# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# --kernel newest and previous: the kernels that are in Debian 13's backports when
# the cache entry is filled. Their Kbuild needs Debian 13's compiler and C library,
# so the entry holds those too.
# shellcheck disable=SC2034,SC2154

readonly BACKPORTS_BASE=trixie

use_backports() {
	use_suites "$BACKPORTS_BASE"{,-backports}
	apt_options+=(-o "APT::Default-Release=$BACKPORTS_BASE-backports")
	update_lists linux-image-amd64
}

# with_dependencies PACKAGE...: print them and their dependencies, except
# the sanitizer and -dev packages, which only user programs need.
with_dependencies() {
	private_apt apt-get --simulate --no-install-recommends install "$@" |
		awk '$1 == "Inst" && $2 !~ /san[0-9]+$|-dev$/ { print $2 }'
}

# wrap_programs DIR...: make each program in DIR use the entry's libraries.
# argv[0] is kept, because gcc, modpost and objtool find their other parts by it.
wrap_programs() {
	local libs=$PWD/root/usr/lib/x86_64-linux-gnu file magic programs

	mapfile -t programs < <(find "${@/#/$PWD/}" -type f -perm -u+x)
	for file in "${programs[@]}"; do
		LC_ALL=C read -rn 4 magic <"$file" || continue
		[[ $magic == $'\177ELF' ]] || continue
		mv "$file" "$file.elf"
		cat >"$file" <<-END
			#!/bin/sh
			exec ${libs@Q}/ld-linux-x86-64.so.2 --library-path ${libs@Q} \\
				--argv0 "\$0" ${file@Q}.elf "\$@"
		END
		chmod +x "$file"
	done
}

use_own_toolchain() {
	local bin=$PWD/root/usr/bin dir

	wrap_programs root/usr/{bin,libexec} root/usr/lib/linux-kbuild-*
	for dir in root/usr/libexec/gcc/x86_64-linux-gnu/*; do
		ln -s "$bin/x86_64-linux-gnu-as" "$dir/as"
	done
	cat >>build/.kernelvariables <<-END
		override CROSS_COMPILE = $bin/x86_64-linux-gnu-
		override PAHOLE = $bin/pahole
	END
}

newest_release() {
	dependency linux-image-amd64 '^linux-image-' | sed 's/^linux-image-//'
}

# The backports keep the images of many series, but the headers of only the last
# few. The list has Debian 13's own 6.12 too.
previous_release() {
	local newest release

	newest=$(newest_release | grep -oE '^[0-9]+\.[0-9]+\.')
	release=$(private_apt apt-cache pkgnames linux-headers- |
		sed -En 's/^linux-headers-([0-9][^-]*-amd64)$/\1/p' | sort -V |
		awk -v newest="$newest" 'index($0, newest) == 1 { reached = 1 }
					 !reached { last = $0 }
					 END { print last }')
	[[ $release && $release != 6.12.* ]] ||
		die "$BACKPORTS_BASE-backports has no headers between Linux 6.12 and ${newest%.}"
	echo "$release"
}

# fill_backported_kernel newest|previous
fill_backported_kernel() {
	local release headers common kbuild compiler tools

	[[ $PWD != *[[:space:]]* ]] ||
		die "Kbuild cannot use '$PWD', as its path has a space; set RDMAREG_CACHE"
	need xz zstd depmod
	use_backports
	release=$("$1_release")
	headers=linux-headers-$release
	common=$(dependency "$headers" '-common$')
	kbuild=$(dependency "$headers" '^linux-kbuild-')
	compiler=$(dependency "$headers" '^gcc-')
	tools=$(with_dependencies "$kbuild" "$compiler") ||
		die "cannot work out what $kbuild and $compiler need"
	# shellcheck disable=SC2086
	unpack linux-{base,binary,modules}-"$release" "$headers" "$common" $tools
	rm -r apt apt.lock

	ln -s usr/lib root/lib
	set_up_kernel "$release" "$common" "root/lib/modules/$release/vmlinuz"
	# Kbuild would take the directory of the common headers for its output.
	echo "KBUILD_OUTPUT=$(realpath build)"$'\n'"$(<build/Makefile)" >build/Makefile
	use_own_toolchain
}
