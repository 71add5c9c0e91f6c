# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# The install suite: check the packages in build/deb and build/rpm, install the former
# in one guest, and install a clone of HEAD in another. The guests get copies of what
# they need, and are started by the rig from the package.

# run_one lintian|rpms|debs[:KERNEL]|clone[:KERNEL]
run_one() {
	local kernel=6.12

	[[ $1 != *:* ]] || kernel=${1#*:}
	if [[ $1 == lintian ]]; then
		lintian --fail-on error,warning deb/*.changes
	elif [[ $1 == rpms ]]; then
		"$top/tests/install/rpms"
	else
		rig/usr/bin/rdmareg-vm --kernel "$kernel" --scratch-root --cpus 1 \
			--timeout 7200 -- "machine/${1%%:*}"
	fi
}

run_suite() {
	local name failed=0 top=$PWD

	set -e
	(($#)) || set -- lintian rpms debs:6.12 clone:6.1
	for name; do
		[[ $name =~ ^(lintian|rpms|(debs|clone)(:.+)?)$ ]] ||
			die "there is no test named '$name'"
	done

	scratch=$(mktemp -d /tmp/rdmareg-install.XXXXXX)
	trap 'rm -rf "$scratch"' EXIT
	chmod 755 "$scratch"
	cp -r tests/install/{machine,foreign} build/deb "$(tests/install/fetch-udev)" "$scratch"
	dpkg-deb -x build/deb/rdmareg-vm_*.deb "$scratch/rig"
	[[ $* != *clone* ]] || git clone -q --bare --depth 1 "file://$top" "$scratch/rdmareg.git"
	cd "$scratch"

	for name; do
		run_one "$name" 2>&1 | sed -u "s|^|[$name] |" && continue
		echo "FAILED $name"
		failed=$((failed + 1))
	done
	echo "$(($# - failed)) passed, $failed failed, 0 skipped"
	((failed == 0))
}
