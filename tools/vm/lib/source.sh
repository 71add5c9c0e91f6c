# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# The parts of a Debian kernel's source from which --dma and the ports build modules.
# shellcheck disable=SC2034,SC2154

readonly RXE_PATH=drivers/infiniband/sw/rxe NVMET_PATH=drivers/nvme/target
readonly SOURCE_PATHS=(Makefile "$RXE_PATH" "$NVMET_PATH" drivers/nvme/host
	net/sunrpc/xprtrdma)

# fill_source VERSION: an upstream version, such as 6.12.43.
fill_source() {
	local package=linux-source-${1%.*} version

	update_lists "$package"
	version=$(private_apt apt-cache madison "$package" |
		awk -v want="$1-" 'index($3, want) == 1 && !n++ { print $3 }')
	[[ $version ]] || die "Debian no longer has the source of Linux $1;" \
		"remove $kernel_dir to get the current kernel"
	unpack "$package=$version"
	tar -I 'xz -T0' -xf "root/usr/src/$package.tar.xz" --strip-components=1 \
		"${SOURCE_PATHS[@]/#/$package/}"
	rm -r root
}

# Sets source_dir, for the kernel in kernel_dir.
fetch_source() {
	local version key

	version=$(awk '/^# Linux\/.* Kernel Configuration$/ { print $3 }' \
		"$kernel_dir/build/.config")
	key=$(cksum <<<"${SOURCE_PATHS[*]}")
	source_dir=$cache_dir/source-$version-${key%% *}
	cache_entry "${source_dir##*/}" fill_source "$version"
}
