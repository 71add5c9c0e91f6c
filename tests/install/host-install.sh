#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# "make install" and "make uninstall" in scratch directories, and what users do
# with the installed files. "make test-install" loads the module.
# shellcheck disable=SC2154,SC2317

cd "$(dirname "$(realpath "$0")")/../.." || exit
. tests/rig/tap.sh

# None of our caller's variables may lead an install elsewhere, and the caches
# of this machine's loader are not ours to rewrite.
run_make() {
	env -i PATH="$shared/stubs:$PATH" make -s KDIR= "$@"
}

pc() {
	PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig pkg-config "$@"
}

# dynamic FILE TAG
dynamic() {
	readelf -d "$1" | sed -n "s/.*($2).*\[\(.*\)\]/\1/p"
}

# offers WORD...: what completion offers for the last word.
offers() (
	set +eE
	trap - ERR
	PATH=$prefix/bin:$PATH
	COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$*
	COMP_POINT=${#COMP_LINE}
	# shellcheck source=/dev/null
	BASH_COMPLETION_COMPAT_DIR=/dev/null . /usr/share/bash-completion/bash_completion
	# shellcheck source=/dev/null
	. "$prefix/share/bash-completion/completions/$1"
	"_${1//-/_}" "$1"
	echo "${COMPREPLY[*]}"
)

test_a_staged_install_is_complete_and_uninstall_takes_only_its_own() {
	local root="$scratch/st age" lib=usr/lib/triplet path before
	local where=(DESTDIR="$root" PREFIX=/usr LIBDIR="/$lib")

	mkdir -p "$root"/usr/{bin,share/man/man1}
	touch "$root/usr/bin/other"
	before=$(find "$root" | sort)
	(umask 077 && run_make install "${where[@]}")

	for path in usr/bin/rdmareg{,-vm} usr/share/rdmareg/vm/guest/init; do
		[[ -x $root/$path ]]
	done
	for path in "$lib"/librdmareg{,-cache}.so{,.1} "$lib"/pkgconfig/rdmareg{,-cache}.pc \
		"$lib/rdmareg/librdmareg-preload.so" \
		usr/include/{rdmareg,rdmareg-cache,linux/rdmareg}.h \
		usr/include/rdmareg/{kernel.mk,ofed.mk,kernel/{,uapi/}linux/rdmareg.h} \
		usr/share/man/{man1/rdmareg{,-run,-vm}.1,man3/rdmareg_domain_open.3} \
		usr/lib/udev/rules.d/90-rdmareg.rules; do
		[[ -s $root/$path ]]
	done
	expect 'what others cannot read' \
		"$(find "$root" -name '*rdmareg*' ! -perm -004)" ''
	expect 'what names the stage' "$(grep -rlF "$root" "$root" || true)" ''
	expect 'the run paths' "$(dynamic "$root/usr/bin/rdmareg" 'R.*PATH'
		dynamic "$root/$lib/librdmareg-cache.so" 'R.*PATH')" ''

	run_make uninstall "${where[@]}"
	expect 'the tree' "$(find "$root" | sort)" "$before"
}

test_the_module_builds_as_one_file_and_is_installed() {
	local kernel updates

	kernel=$(tools/vm/fetch kernel "${RDMAREG_TEST_KERNEL:-6.12}")
	updates=$scratch/lib/modules/$(<"$kernel/release")/updates
	run_make install DESTDIR="$scratch" KDIR="$kernel/build" OFED_DIR=none
	expect name "$(/sbin/modinfo -F name "$updates"/rdmareg.ko*)" rdmareg
	expect 'soft dependency' "$(/sbin/modinfo -F softdep "$updates"/rdmareg.ko*)" 'pre: rdmareg_watch'
	expect "the watch module's dependencies" \
		"$(/sbin/modinfo -F depends "$updates"/rdmareg_watch.ko*)" ''
	grep -w rdmareg_region_create "$updates/rdmareg.symvers"
	run_make uninstall DESTDIR="$scratch"
	expect 'what is left' "$(find "$scratch" -mindepth 1)" ''
}

test_uninstall_undoes_two_installs() {
	run_make install DESTDIR="$scratch" PREFIX=/usr
	run_make install DESTDIR="$scratch" PREFIX=/usr BINDIR=/bin
	run_make uninstall DESTDIR="$scratch" PREFIX=/usr
	expect 'the tree' "$(ls -A "$scratch")" ''
	expect 'the message' "$(run_make uninstall DESTDIR="$scratch" 2>&1)" '*nothing to remove*'
}

test_bad_directories_are_refused() {
	expect 'the message' "$(run_make install DESTDIR="$scratch" PREFIX=usr 2>&1)" \
		"*PREFIX must be an absolute path, not 'usr'*"
	expect 'the message' "$(run_make install DESTDIR="$scratch" KDIR="$scratch" 2>&1)" \
		'*is not a kernel build directory*'
	expect 'the tree' "$(ls -A "$scratch")" ''
}

test_the_commands_run_from_the_prefix() {
	expect 'the libraries' "$(ldd "$prefix/bin/rdmareg")" "*=> $prefix/lib/librdmareg.so.1 *"
	expect 'the libraries' "$(ldd "$prefix/lib/librdmareg-cache.so")" \
		"*=> $prefix/lib/librdmareg.so.1 *"
	expect 'the help' "$(cd / && "$prefix/bin/rdmareg-vm" --help)" 'Usage: rdmareg-vm*'
}

# This machine has no module of ours, so a guest runs the installed command.
test_run_preloads_the_installed_library() {
	local kernel=${RDMAREG_TEST_KERNEL:-6.12} release
	local preload=$prefix/lib/rdmareg/librdmareg-preload.so

	expect 'what it is linked with' "$(dynamic "$preload" NEEDED)" '!(*@(fabric|libuc|verbs)*)'
	release=$(<"$(tools/vm/fetch kernel "$kernel")/release")
	tools/vm/rdmareg-vm --kernel "$kernel" --module "build/$release/rdmareg.ko" -- \
		"$prefix/bin/rdmareg" run cat /proc/self/maps >"$scratch/maps"
	expect 'the mappings' "$(<"$scratch/maps")" "* $preload*"
}

test_the_version_is_the_same_everywhere() {
	local version

	version=$(pc --modversion rdmareg)
	expect 'the command' "$("$prefix/bin/rdmareg" --version)" "rdmareg $version"
	expect 'the packages' "$(head -n 1 debian/changelog)" "rdmareg ($version) *"
	expect 'the spec' "$(grep ^Version: packaging/rdmareg.spec)" "* $version"
}

test_libraries_have_sonames_and_versioned_symbols() {
	local name symbols node

	for name in librdmareg librdmareg-cache; do
		expect 'the soname' "$(dynamic "$prefix/lib/$name.so" SONAME)" "$name.so.1"
		symbols=$(nm -D --defined-only "$prefix/lib/$name.so")
		expect 'the symbols' "$symbols" '* T rdmareg_*'
		expect 'those without a version' \
			"$(sed -E '/( A |@)RDMAREG_/d' <<<"$symbols")" ''
		while read -r _ _ node; do
			grep -F "(symver)$node " "debian/${name}1.symbols"
		done < <(grep ' A ' <<<"$symbols")
	done
}

test_each_header_compiles_alone() {
	local header compile=(gcc -fsyntax-only -Wall -Wextra -Werror -I"$prefix/include")

	for header in rdmareg.h rdmareg-cache.h linux/rdmareg.h; do
		printf '#include <%s>\n' "$header" "$header" >"$scratch/twice"
		"${compile[@]}" -x c -std=c11 -pedantic "$scratch/twice"
		# ISO C++ lacks the flexible array that the ioctl header has.
		"${compile[@]}" -x c++ -std=c++11 "$scratch/twice"
		"${compile[@]}" -x c++ -std=c++20 "$scratch/twice"
	done
}

test_pkg_config_builds_a_program_in_C_and_in_C++() {
	local flags language

	cat >"$scratch/main" <<-'END'
		#include <stdio.h>
		#include <rdmareg-cache.h>

		int main(int argc, char **argv)
		{
			char text[64];

			if (argc > 1)
				rdmareg_cache_destroy(NULL);
			rdmareg_access_format(RDMAREG_ACCESS_REMOTE_READ, text, sizeof(text));
			puts(text);
		}
	END
	# Its output is escaped for a shell, and "read" undoes that.
	# shellcheck disable=SC2162
	read -a flags < <(pc --cflags --libs rdmareg-cache)
	for language in c c++; do
		gcc -x "$language" -o "$scratch/program" "$scratch/main" "${flags[@]}"
		expect 'the output' "$(LD_LIBRARY_PATH=$prefix/lib "$scratch/program")" 'remote?read'
	done
}

test_completion_offers_commands_options_and_files() {
	cd "$scratch"
	touch disk.img
	expect commands "$(offers rdmareg '')" 'doctor ls holders serve cp ping run'
	expect options "$(offers rdmareg --v)" --version
	expect options "$(offers rdmareg ls --w)" --watch
	expect options "$(offers rdmareg serve --w)" --writable
	expect 'options of another command' "$(offers rdmareg cp --w)" ''
	expect files "$(offers rdmareg serve --once di)" disk.img
	expect 'a number' "$(offers rdmareg serve --peers di)" ''
	expect options "$(offers rdmareg run --v)" --verbose
	expect programs "$(offers rdmareg run rdmareg-v)" 'rdmareg-vm*'
	expect programs "$(offers rdmareg run --verbose -- rdmareg-v)" 'rdmareg-vm*'
	expect "the program's options" "$(offers rdmareg run rdmareg ls --w)" --watch
	expect options "$(offers rdmareg-vm --mod)" --module
	expect modes "$(offers rdmareg-vm --dma b)" bounce
	expect kernels "$(offers rdmareg-vm --kernel 6.1)" '6.1 6.12*'
}

shared=$(mktemp -d /tmp/rdmareg-install.XXXXXX)
trap 'rm -rf "$shared"' EXIT
mkdir "$shared/stubs"
ln -s /bin/true "$shared/stubs/ldconfig"
prefix="$shared/a user's, prefix"
run_make install PREFIX="$prefix" >&2 || exit
run_tests
