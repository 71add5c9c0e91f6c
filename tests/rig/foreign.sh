#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# On the host: the rig as the author of another module uses it, from a copy that
# knows nothing of the checkout.
# shellcheck disable=SC2016

. "$(dirname "$0")/lib.sh"

home=$(mktemp -d '/tmp/rdmareg-rig.my home.XXXXXX')
trap 'rm -rf "$home"' EXIT
cp -r tools/vm "$home/the rig"
cp -r tests/rig/mylib "$home/my lib"
cp -r tests/rig/mydrv "$home/my, drv"
rig="$home/the rig/rdmareg-vm"
both=(--module 'my lib' --module './my, drv')
answer=/sys/module/rig_mydrv/parameters/answer
cd "$home" || exit

# await FILE TEXT: for as long as the background job lives.
await() {
	until grep -qsaF "$2" "$1"; do
		kill -0 "$!" || { cat "$1" && return 1; }
		sleep 0.2
	done
}

# The layout of a build directory, from the cached kernel's files.
lay_out_kernel_tree() {
	local release stock file

	release=$(<"$kernel_dir/release")
	stock=$kernel_dir/root/lib/modules/$release
	mkdir -p "$1"/{include/config,arch/x86/boot}
	cp "$kernel_dir/build/.config" "$stock"/modules.builtin{,.modinfo} "$1"
	echo "$release" >"$1/include/config/kernel.release"
	file=$kernel_dir/bzImage
	[[ -e $file ]] || file=$kernel_dir/vmlinux
	cp "$file" "$1/arch/x86/boot/bzImage"
	PATH=$PATH:/usr/sbin:/sbin modprobe -C /dev/null -d "$kernel_dir/root" \
		-S "$release" --show-depends -a virtio_pci virtio_console 9pnet_virtio 9p \
		overlay configfs crc32_generic dummy rdma_rxe rdma_ucm |
		sed -n "s,^insmod .*/$release/kernel/\(.*\)\.ko.*,\1,p" | sort -u |
		while read -r file; do
			mkdir -p "$1/${file%/*}"
			xz -dcf "$stock/kernel/$file".ko* >"$1/$file.ko"
			echo "$file.o"
		done >"$1/modules.order"
}

test_directories_are_built_aside_and_loaded_in_order() {
	local before

	echo stale | tee 'my lib'/{rig_mylib.o,Module.symvers}
	printf '#!/bin/sh\ncat %s; ls "$RDMAREG_MODULE_DIR"/*.ko; ! touch /usr/x\n' \
		"$answer" >'a test.sh'
	chmod +x 'a test.sh'
	before=$(find my* -type f -exec cksum {} +)
	ends_with 0 ok "${both[@]}" -- './a test.sh'
	expect output "$out" $'42 success\n*/rig_mylib.ko'
	expect sources "$(find my* -type f -exec cksum {} +)" "$before"
}

test_a_directory_that_does_not_build_is_a_rig_error() {
	mkdir "$scratch/a dir"
	ends_with 125 'rig error: cannot build*' --module "$scratch/a dir" -- true
	expect errors "$err" '*neither a Kbuild nor a Makefile*'
	echo 'obj-m += bad.o' >"$scratch/a dir/Kbuild"
	echo '#error planted' >"$scratch/a dir/bad.c"
	ends_with 125 'rig error: cannot build*' --module "$scratch/a dir" -- true
	expect errors "$err" '*bad.c:1:*planted*'
}

test_a_kernel_build_directory_boots_with_a_scratch_root() {
	local tree="$scratch/a kernel" new=/usr/${scratch##*/}

	mkdir "$tree"
	ends_with 125 'rig error: * is not a built kernel: it has no .config' \
		--kernel "$tree" -- true
	lay_out_kernel_tree "$tree"
	sed -i.whole '/CONFIG_RDMA_RXE=/d' "$tree/.config"
	ends_with 125 'rig error: * lacks CONFIG_RDMA_RXE' --kernel "$tree" -- true
	mv "$tree/.config.whole" "$tree/.config"

	RDMAREG_CACHE=$scratch/cache
	mkdir "$RDMAREG_CACHE"
	cp -r "$kernel_dir"/../{busybox,accel-*} "$RDMAREG_CACHE" || [[ -d $RDMAREG_CACHE/busybox ]]
	export RDMAREG_CACHE
	ends_with 0 ok --kernel "$tree" --scratch-root -- sh -c \
		'rdma link && echo written >"$0" && cat "$0" &&
		 cd "/lib/modules/$(uname -r)" && touch new && readlink -f build' "$new"
	expect output "$out" "link rxe0*written*$tree"
	[[ ! -e $new ]]
}

test_the_shell_is_interactive_and_gives_its_status() {
	local status=0 keys

	mkfifo "$scratch/keys"
	exec {keys}<>"$scratch/keys"
	SHELL=/bin/bash script -qefc "$(printf '%q ' timeout --foreground 300 "$rig" \
		"${small[@]}" "${both[@]}" --shell)" "$scratch/screen" <&"$keys" >/dev/null &
	await "$scratch/screen" rig:
	echo "cat $answer; sh -c 'echo a\$0; exec sleep 999' sleep" >&"$keys"
	await "$scratch/screen" asleep
	printf '\003' >&"$keys"
	await "$scratch/screen" '^C'
	echo 'exit $(($? - 123))' >&"$keys"
	wait "$!" || status=$?
	expect screen "$(<"$scratch/screen")" '*42 success*'
	expect 'status after Ctrl-C' "$status" 7
}

test_gdb_stops_in_a_module_and_changes_its_result() {
	local said

	"$rig" "${small[@]}" "${both[@]}" --timeout 300 --gdb 0 -- cat "$answer" \
		>"$scratch/out" 2>"$scratch/err" &
	await "$scratch/err" 'gdb -x '
	said=$(<"$scratch/err")
	eval "gdb -nx -batch -x ${said##*gdb -x }" '-ex "break *rig_mylib_double"' \
		'-ex continue -ex "set \$rdi += 1" -ex delete -ex detach'
	wait "$!"
	expect output "$(<"$scratch/out")" '44 success'
}

run_tests
