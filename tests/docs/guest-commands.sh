#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Runs each shell example of the manual as it is written, in an empty directory.
# Every address in them is the guest's own.
# shellcheck disable=SC2317,SC2016

. "$(dirname "$0")/../selftests/lib/command.sh"

shopt -s extglob
example='' before=''

sudo() {
	"$@"
}

# Runs the example. A failure anywhere in a pipeline fails it.
as_written() {
	set -o pipefail
	eval "$example"
}

# Starts an example that goes on until a signal, and waits for its first line.
keep_running() {
	start eval "exec ${1#sudo }"
	read -r line <&"$output" || expect errors "$(<"$errors")" 'a line of output'
}

stop_running() {
	kill -TERM "$pid"
	ends "$pid" 0
}

# Serves the file "served" at the address in the example.
serve_its_url() {
	[[ $example =~ rdma://([^\ \']+) ]]
	echo "$ip storage" >hosts
	mount --bind hosts /etc/hosts
	afterwards 'umount /etc/hosts'
	random served 100K
	listen=${BASH_REMATCH[1]} serve served --writable
}

try_serve() {
	random disk.img 100K
	keep_running "$example"
	run 0 rdmareg cp "${line##* }" copy
	cmp disk.img copy
	stop_running
}

try_cp() {
	serve_its_url
	case $example in
	*'cp rdma://'*' disk.img')
		run 0 as_written
		cmp served disk.img
		;;
	*'cp patch.bin '*'--offset 1MiB')
		random patch.bin 4K
		cp served expected
		dd if=patch.bin of=expected bs=1M seek=1 conv=notrunc status=none
		run 0 as_written
		cmp expected served
		;;
	'tar c src | '*)
		mkdir src
		random src/file 10K
		run 0 as_written
		tar xOf served src/file | cmp - src/file
		;;
	*)
		expect 'the files for this copy' unknown 'set up in try_cp'
		;;
	esac
	stop_running
}

# The listener is the example before it.
try_ping() {
	rig-veth start
	afterwards 'rig-veth stop'
	keep_running "$before"
	run 0 as_written
	expect output "$out" "*bytes from ${before##* }: seq=*"
	stop_running
}

# A program holds a region of 64 KiB. Its numbers stand in for DOMAIN.ID.
try_listing() {
	local name

	start sh -c 'exec "$@" 2>&1' - "$OLDPWD/build/examples/borrow" "$ip"
	until name=$(rdmareg ls --json |
		jq -er '.domains[] | "\(.id).\(.regions[].id)"'); do
		kill -0 "$pid"
	done
	if [[ $example == *--watch* ]]; then
		keep_running "$example"
		stop_running
		return
	fi
	example=${example/holders +([0-9]).+([0-9])/holders $name}
	run 0 as_written
	expect output "$out" '*borrow*65536*'
}

# The example before it loads the port.
try_nvme() {
	local disk=/dev/nvme0n1 tries=0

	rig-nvmet start
	afterwards 'rig-nvmet stop; rmmod nvme_rdma'
	modprobe -a nvme-fabrics rdma_cm
	ln -s "$OLDPWD/build" .
	example=$before run 0 as_written
	run 0 as_written
	random data 64K
	until dd if=data of=$disk bs=64K oflag=direct conv=nocreat status=none; do
		((++tries < 100))
		sleep 0.1
	done 2>/dev/null
	cmp -n 64K data /dev/ram0
	run 0 rdmareg ls
	expect output "$out" "*nvme-rdma*${disk##*/}*"
}

try_nfs() {
	local dir

	modprobe -a sunrpc rdma_cm
	ln -s "$OLDPWD/build" .
	run 0 as_written
	afterwards 'rig-nfs stop; rmmod rpcrdma'
	rig-nfs start
	dir=$(rig-nfs mount)
	random data 64K
	cp data "$dir"
	cmp data /run/rig-nfs/export/data
	run 0 rdmareg ls
	expect output "$out" '*rpcrdma*'
}

try_parameter() {
	local file=${example##* }

	afterwards "echo $(<"$file") >$file"
	run 0 as_written
	expect "$file" "$(<"$file")" "$out"
}

try() {
	cd "$scratch" || return
	case $example in
	*'rdmareg serve '*) try_serve ;;
	*'rdmareg cp '*) try_cp ;;
	*'rdmareg ping '*) try_ping ;;
	*'nvme connect '*) try_nvme ;;
	*'insmod '*/rpcrdma.ko) try_nfs ;;
	*'tee /sys/module/rdmareg/parameters/'*) try_parameter ;;
	*'rdmareg ls'* | *'rdmareg holders '*) try_listing ;;
	*) run 0 as_written ;;
	esac
}

declare -A seen=()
while read -r place command; do
	command=${command%%+( )#*}
	if [[ -z ${seen[$command]-} && $command != *@('ping --listen'*|/nvme-rdma.ko) ]]; then
		seen[$command]=1
		printf -v name 'test_example_%02d_in_%s' "${#seen[@]}" "${place##*/}"
		eval "${name//[^[:alnum:]]/_}() { before=${before@Q} example=${command@Q}; try; }"
	fi
	before=$command
done <build/tests/docs/commands

run_tests
