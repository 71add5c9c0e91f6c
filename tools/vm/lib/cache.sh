# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# The cache: Debian packages, unpacked and never installed. Each entry is a
# directory, made under a lock and complete once it holds ".done".
# shellcheck disable=SC2154

# shellcheck source=tools/vm/lib/suites.sh
. "$vm_dir/lib/suites.sh"
# shellcheck source=tools/vm/lib/bullseye.sh
. "$vm_dir/lib/bullseye.sh"
# shellcheck source=tools/vm/lib/backports.sh
. "$vm_dir/lib/backports.sh"

apt_dir=$cache_dir/apt apt_options=()

# cache_entry NAME FILLER [ARG...]: FILLER runs in the empty entry.
cache_entry() {
	local entry=$cache_dir/$1

	[[ -e $entry/.done ]] && return
	mkdir -p "$cache_dir" || die "cannot create $cache_dir"
	(
		flock 9
		[[ -e $entry/.done ]] && exit
		rm -rf "$entry"
		mkdir "$entry"
		cd "$entry" || exit
		"${@:2}" >&2
		touch .done
	) 9>"$entry.lock"
}

# Runs an apt command on the rig's own package lists, which needs no root and does
# not change the host's lists.
private_apt() {
	flock "$apt_dir.lock" "$1" -qq \
		-o "Dir::State::Lists=$apt_dir/lists" \
		-o "Dir::Cache=$apt_dir" \
		-o "APT::Sandbox::User=$(id -un)" "${apt_options[@]}" "${@:2}"
}

# update_lists PACKAGE...: PACKAGE is only for the message if apt is missing.
update_lists() {
	command -v apt-get >/dev/null ||
		die "apt-get is needed to download from Debian 12: $*"
	mkdir -p "$apt_dir"/{lists,archives}/partial
	private_apt apt-get update || die "cannot read Debian's package lists"
}

# dependency PACKAGE REGEX: print PACKAGE's first dependency that matches REGEX.
dependency() {
	private_apt apt-cache depends "$1" |
		awk -v want="$2" '/Depends:/ && $2 ~ want && !n++ { print $2 }
				  END { exit !n }' ||
		die "no package $1; are bookworm and bookworm-security in apt's sources?"
}

unpack() {
	local deb

	say "unpacking $* into $PWD"
	private_apt apt-get download "$@" || die "cannot download $*"
	for deb in *.deb; do
		dpkg-deb -x "$deb" root || die "cannot unpack $deb"
		rm "$deb"
	done
}

# QEMU can enter the ELF image directly, which saves seconds of emulated
# decompression. The offsets are those of the x86 boot protocol.
extract_vmlinux() {
	local sectors offset length tool=xz

	sectors=$(od -An -tu1 -j $((0x1f1)) -N1 "$1")
	read -r offset length < <(od -An -tu4 -j $((0x248)) -N8 "$1")
	grep -q '^CONFIG_KERNEL_ZSTD=y' build/.config && tool=zstd
	dd if="$1" bs=1M iflag=skip_bytes,count_bytes status=none \
		skip=$(((sectors + 1) * 512 + offset)) count=$((length - 4)) |
		"$tool" -dc >vmlinux
}

# set_up_kernel RELEASE COMMON-HEADERS IMAGE: call this after unpacking the packages.
set_up_kernel() {
	ln -s "root/usr/src/linux-headers-$1" build
	echo "include $PWD/root/usr/src/$2/Makefile" >build/Makefile
	depmod -b root "$1"
	extract_vmlinux "$3"
	echo "$1" >release
}

fill_kernel() {
	local flavour=$1 image headers common kbuild release

	need xz zstd depmod
	update_lists "linux-image-$flavour" "linux-headers-$flavour"
	image=$(dependency "linux-image-$flavour" '^linux-image-')
	release=${image#linux-image-}
	headers=linux-headers-$release
	common=$(dependency "$headers" '-common$')
	kbuild=$(dependency "$headers" '^linux-kbuild-')
	unpack "$image" "$headers" "$common" "$kbuild"
	set_up_kernel "$release" "$common" "root/boot/vmlinuz-$release"
}

# fetch_kernel VERSION: sets kernel_dir, which holds vmlinux, release, build/
# (for Kbuild) and root/lib/modules/.
fetch_kernel() {
	local filler

	case $1 in
	debug)
		fetch_debug_kernel
		return
		;;
	5.10) filler=(fill_bullseye_kernel) ;;
	6.1) filler=(fill_kernel amd64) ;;
	6.12) filler=(fill_kernel 6.12-amd64) ;;
	previous | newest) filler=(fill_backported_kernel "$1") ;;
	*) die "unknown kernel '$1'; choose 5.10, 6.1, 6.12, previous, newest or debug" ;;
	esac
	cache_entry "linux-$1" "${filler[@]}"
	# shellcheck disable=SC2034
	kernel_dir=$cache_dir/linux-$1
}

fill_busybox() {
	update_lists busybox-static
	unpack busybox-static
	find root -type f -path '*/bin/busybox' -exec mv {} . \;
	rm -r root
}

fetch_busybox() {
	cache_entry busybox fill_busybox
}

fill_tools() {
	local source=linux-source-6.12 members

	members=(scripts/{checkpatch.pl,spelling.txt,const_structs.checkpatch}
		scripts/kernel-doc
		tools/testing/selftests/kselftest{,_harness}.h)
	need xz
	update_lists "$source"
	unpack "$source"
	tar -I 'xz -T0' -xf "root/usr/src/$source.tar.xz" \
		--transform 's,.*/,,' "${members[@]/#/$source/}"
	rm -r root
}

fetch_tools() {
	cache_entry tools fill_tools
}
