# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Downloading from a release of Debian other than the host's.
# shellcheck disable=SC2034,SC2154

readonly DEBIAN_ARCHIVE=http://deb.debian.org/debian

# use_suites SUITE...: call this in the cache entry that is being filled. From here
# on, private_apt knows nothing of the host's sources and packages.
use_suites() {
	local suite archive

	# The host's own keyring may be older than the suites' keys.
	update_lists debian-archive-keyring
	unpack debian-archive-keyring
	apt_dir=$PWD/apt
	mkdir -p "$apt_dir/none"
	cp -L root/usr/share/keyrings/debian-archive-keyring.gpg "$apt_dir/keys.gpg"
	rm -r root

	for suite; do
		archive=$DEBIAN_ARCHIVE
		[[ $suite != *-security ]] || archive+=-security
		echo "deb [signed-by=$apt_dir/keys.gpg] $archive $suite main"
	done >"$apt_dir/sources.list"
	apt_options=(-o "Dir::Etc::SourceList=$apt_dir/sources.list"
		-o "Dir::Etc::SourceParts=$apt_dir/none"
		-o "Dir::Etc::PreferencesParts=$apt_dir/none"
		-o Dir::Etc::Preferences=/dev/null -o Dir::State::Status=/dev/null
		-o APT::Architectures=amd64 -o APT::Update::Error-Mode=any)
}
