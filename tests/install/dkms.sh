# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
#
# Runs DKMS on trees in $scratch, for the rig's kernel in $kernel. Nothing is installed.

# private_dkms ACTION: the source is $scratch/usr/src/rdmareg-VERSION.
private_dkms() {
	local source=("$scratch"/usr/src/rdmareg-*)

	mkdir -p "$scratch"/{dkms,modules}
	PATH=$PATH:/usr/sbin:/sbin dkms "$1" "rdmareg/${source[0]##*-}" \
		-k "$(<"$kernel/release")" --kernelsourcedir "$kernel/build" \
		--sourcetree "$scratch/usr/src" --dkmstree "$scratch/dkms" \
		--installtree "$scratch/modules"
}

# Prints the directory in which DKMS keeps what it built.
dkms_products() {
	echo "$scratch"/dkms/rdmareg/*/*/*/module
}

# modules_in DIRECTORY
modules_in() {
	find "$1" -name '*.ko*' -printf '%f\n' | sed 's/\.ko.*//' | LC_ALL=C sort | xargs
}
