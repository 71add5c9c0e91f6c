#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# In the guest: a file that serve or cp touches is one whole version, or the
# error says what was overwritten.
# shellcheck disable=SC2016

. "$(dirname "$0")/lib/command.sh"

tools=$PWD/build/tests/tools
# A small ring, so that a few hundred KiB are enough to stall a copy half way.
small=(prlimit --memlock=65536)
as=("${small[@]}")
# The owner, user 1002 and the mask have rw; the group and others have r.
acl=0200000001000600ffffffff02000600ea03000004000400ffffffff10000600ffffffff20000400ffffffff

versions() {
	cd "$scratch" || return
	chmod 755 .
	random old 300000
	random a 200000
	random b 250000
	cp old served
}

# upload FILE [OPTION]...: stalls once the server has stored some. Sets $input.
upload() {
	local fifo=$scratch/input.$RANDOM$RANDOM

	mkfifo "$fifo"
	start bash -c 'exec "${@:2}" <"$1"' - "$fifo" rdmareg cp - "$url" "${@:2}"
	exec {input}>"$fifo"
	# This is more than the pipe and the ring hold together.
	head -c 190000 "$1" >&"$input"
}

# finish FILE DESCRIPTOR PID: sends the rest.
finish() {
	local descriptor=$2

	tail -c +190001 "$1" >&"$descriptor"
	exec {descriptor}>&-
	ends "$3" 0
}

# download [OPTION]...: stalls after the first bytes. Sets $reader and so on.
download() {
	start rdmareg cp "$url" - "$@"
	reader=$pid bytes=$output complaint=$errors
	dd bs=1 count=1 status=none <&"$bytes" >copy
}

downloaded() {
	cat <&"$bytes" >>copy
	ends "$reader" "$1"
	expect error "$(<"$complaint")" "${2-}"
}

block_device() {
	modprobe loop
	head -c "$1" old >backing
	cp backing before
	loop=$(losetup --find --show backing)
	afterwards "losetup --detach $loop"
}

test_uploads_at_once_through_one_server_or_two_leave_one_whole_version() {
	local first other

	versions
	serve served --writable
	other=$url
	serve served --writable
	for other in "$url" "$other"; do
		upload a
		first=$pid
		rdmareg cp b "$other"
		cmp b served
		rdmareg cp "$url" - | cmp - b
		finish a "$input" "$first"
		cmp a served
		rdmareg cp "$other" - | cmp - a
	done
}

test_an_interrupted_upload_leaves_the_old_file() {
	versions
	serve served --writable --once
	upload a
	kill -TERM "$pid"
	ends "$pid" 143
	expect error "$(<"$errors")" 'rdmareg: the copy was interrupted'
	ends "$server" 1
	cmp old served
}

test_what_a_killed_server_leaves_is_removed_but_not_what_a_live_one_uses() {
	versions
	as=("${small[@]}" "${no_proc[@]}")
	serve served --writable
	upload a
	rdmareg cp "$url" copy
	compgen -G '.rdmareg-*'
	kill -KILL "$server"
	ends "$server" 137
	ends "$pid" 1
	cmp old served
	compgen -G '.rdmareg-*'
	serve served --writable
	run 1 compgen -G '.rdmareg-*'
}

test_a_range_has_one_writer_and_an_error_says_what_it_overwrote() {
	local writer message

	versions
	serve served --writable
	upload a --offset 10 --length 200000
	writer=$pid message=$errors
	rdmareg cp - "$url" --offset 0 --length 3 <<<abc
	rdmareg cp "$url" - --offset 250000 | cmp - old 0 250000
	run 1 rdmareg cp "$url" copy
	expect error "$err" '*: another copy or program is writing the file'
	serve served --writable --timeout 3
	run 1 rdmareg cp b "$url" --offset 100
	expect error "$err" '*: another copy or program is writing the file'

	serve served --writable
	start rdmareg cp b "$url"
	kill -TERM "$writer"
	ends "$writer" 143
	expect error "$(<"$message")" '*interrupted; up to 1????? bytes at offset 10 were overwritten'
	ends "$pid" 0
	cmp b served
}

test_a_download_gets_one_whole_version_or_an_error() {
	local changed='*: the source changed during the copy'

	versions
	serve served --writable
	download
	rdmareg cp b "$url"
	downloaded 0
	cmp old copy
	download
	cp old new
	mv new served
	downloaded 0
	cmp b copy

	download
	rdmareg cp a "$url" --offset 1
	downloaded 1 "$changed"
	download
	echo more >>served
	downloaded 1 "$changed"
	download --length 250000
	echo more >>served
	downloaded 0
	cmp -n 250000 served copy
	download --length 250000
	dd if=b of=served conv=notrunc bs=64K status=none
	downloaded 1 "$changed"

	start "$tools/scribble" served
	local scribbler=$pid said=$output
	read -r <&"$said"
	download
	kill -USR1 "$scribbler"
	read -r <&"$said"
	downloaded 1 "$changed"
}

test_an_upload_whose_source_changes_is_not_stored() {
	versions
	serve served --writable
	kill -STOP "$server"
	start rdmareg cp a "$url"
	until [[ $(readlink "/proc/$pid/fd/"*) == */dev/rdmareg* ]]; do :; done
	cat b >a
	kill -CONT "$server"
	ends "$pid" 1
	expect error "$(<"$errors")" '*: the source changed during the copy'
	cmp old served
}

test_a_block_device_that_is_too_small_is_refused_before_any_write() {
	versions
	block_device 64K
	serve served
	run 1 rdmareg cp "$url" "$loop"
	expect error "$err" '*: the device has room for 65536 of the 300000 bytes, so nothing was written'
	run 1 sh -c "rdmareg cp $url - >$loop"
	cmp before "$loop"
	rdmareg cp "$url" "$loop" --offset 1 --length 64K
	cmp -n 65536 old backing 1

	serve "$loop" --writable
	run 1 rdmareg cp a "$url"
	cmp -n 65536 old "$loop" 1
	# A pipe's length is not known beforehand.
	run 1 rdmareg cp - "$url" < <(cat a)
	expect error "$err" '*No space left on device; up to 65536 bytes at offset 0 were overwritten'
}

test_a_replaced_file_keeps_its_owner_mode_ACL_and_xattrs() {
	local file

	versions
	mkdir disk
	rig-scratch-fs "$scratch/disk"
	afterwards "umount $scratch/disk"
	for file in disk/served disk/copy; do
		cp old $file
		chown 1000:1001 $file
		"$tools/xattr" $file user.origin c0ffee
		"$tools/xattr" $file system.posix_acl_access $acl
		"$tools/xattr" $file security.capability 0000000200200000000000000000000000000000
	done
	ln -s disk/served link
	serve link --writable
	rdmareg cp a "$url"
	rdmareg cp "$url" disk/copy
	[[ -L link ]]
	for file in disk/served disk/copy; do
		cmp a $file
		expect status "$(stat -c '%a %u:%g' $file)" '664 1000:1001'
		expect xattr "$("$tools/xattr" $file user.origin)" c0ffee
		expect ACL "$("$tools/xattr" $file system.posix_acl_access)" $acl
		run 1 "$tools/xattr" $file security.capability
	done
}

test_a_file_that_cannot_be_renamed_over_still_gets_whole_versions() {
	local file

	versions
	as+=("${as_user[@]}")
	mkdir closed open
	chmod 777 open
	touch closed/file open/{foreign,linked,mounted,source}
	chmod 666 closed/file open/*
	chown 1000:1000 open/{linked,source}
	ln open/linked open/other
	mount --bind open/source open/mounted
	afterwards "umount $scratch/open/mounted"
	for file in closed/file open/{foreign,linked,mounted}; do
		cat old >"$file"
		stat -c '%i %u' "$file" >before
		serve "$file" --writable
		upload b
		kill -KILL "$pid"
		ends "$pid" 137
		cmp old "$file"
		rdmareg cp a "$url"
		cmp a "$file"
		expect 'inode and owner' "$(stat -c '%i %u' "$file")" "$(<before)"
	done
	cmp a open/other
	for file in closed/file open/foreign; do
		"${as_user[@]}" rdmareg cp "$url" "$file" --length 1000
		head -c 1000 a | cmp - "$file"
		expect owner "$(stat -c %u "$file")" 0
	done
}

test_a_full_disk_leaves_a_file_that_cannot_be_renamed_over() {
	versions
	mkdir far
	mount -t tmpfs -o size=64K,mode=755 none far
	afterwards "umount $scratch/far"
	echo old >far/served
	chmod 666 far/served
	as+=("${as_user[@]}")
	serve far/served --writable
	run 1 rdmareg cp a "$url"
	expect error "$err" '*No space left on device'
	expect 'the served file' "$(<far/served)" old
}

chmod 0666 /dev/rdmareg
run_tests
