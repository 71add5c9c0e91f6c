# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# The command line.
# shellcheck disable=SC2034

kernel=6.12 cpus='' memory=6G timeout='' icount='' log='' output=''
scratch_root='' shell='' gdb='' dma='' numa=''
modules=() command=()

usage() {
	cat <<END
Usage: rdmareg-vm [OPTION]... -- COMMAND [ARG]...
       rdmareg-vm [OPTION]... --shell

Run COMMAND as root in a QEMU guest that has soft-RoCE (rxe0) up and sees the
host's files read-only. It needs neither root nor KVM.

  --kernel KERNEL   5.10, 6.1, 6.12, previous, newest or debug (default $kernel);
                    or, with a slash, a directory in which you built a kernel
  --module PATH     load a .ko file, or build a directory and load its modules,
                    after what they depend on; may be repeated
  --cpus N          virtual CPUs (default 2)
  --memory SIZE     such as 512M (default $memory, taken from the host on use)
  --numa            two NUMA nodes, each with half of the CPUs and the memory
  --dma MODE        make rxe use real DMA addresses: iommu (strict; a wrong
                    access fails the run), bounce (swiotlb) or direct
  --timeout S       seconds until the run counts as hung (default 300; no limit
                    with --shell or --gdb)
  --icount          one CPU, whose clock advances 1 ns for each instruction
  --log FILE        save the kernel log
  --output DIR      share DIR writable, at the same path (\$RDMAREG_OUTPUT)
  --scratch-root    let the guest change its files; the host's stay as they are
  --shell           run an interactive shell; Ctrl-A x abandons the guest
  --gdb PORT        stop before COMMAND, and wait for gdb on 127.0.0.1:PORT; 0
                    picks a free port
  --help            show this text

Commands in the guest:
  rig-unplug, rig-replug  remove rxe0, and bring it back
  rig-veth                two more devices on a veth pair, with packet loss
  rig-hpc, rig-mpirun     a command or mpirun, with UCX or libfabric set up for rxe
  rig-nvmet               the kernel's NVMe-oF target and host
  rig-nfs                 the kernel's NFS server and client, over RDMA
  rig-scratch-fs          an empty ext4

Exit status: that of COMMAND (1 if it is one of the following), or
  $EXIT_SPLAT  splat: the kernel logged a warning, an oops, a panic or a DMA fault
  $EXIT_LEAK  leak: something was still held after the modules were unloaded
  $EXIT_HANG  hang: the timeout passed, or the kernel reported three stalls
  $EXIT_RIG  rig error: bad usage, or the guest could not be set up

Environment:
  RDMAREG_CACHE     where kernels are unpacked (default ~/.cache/rdmareg)
  RDMAREG_ACCEL     kvm, tcg or mttcg (default: kvm if it works, else tcg)
  RDMAREG_TEST_*    passed on to COMMAND
END
}

set_option() {
	case $1 in
	--kernel) kernel=$2 ;;
	--cpus) cpus=$2 ;;
	--memory) memory=$2 ;;
	--timeout) timeout=$2 ;;
	--log) log=$2 ;;
	--output) output=$2 ;;
	--gdb) gdb=$2 ;;
	--dma) dma=$2 ;;
	--module) modules+=("$2") ;;
	esac
}

check_options() {
	local number='^[1-9][0-9]{0,8}'

	if [[ $shell ]]; then
		((${#command[@]} == 0)) || die "--shell takes no command"
		[[ -t 0 && -t 1 ]] || die "--shell needs a terminal"
	else
		((${#command[@]})) || die "no command; see --help"
	fi
	if [[ $gdb ]] && ! { [[ $gdb =~ ^(0|[1-9][0-9]{0,4})$ ]] && ((gdb < 65536)); }; then
		die "--gdb needs a port from 0 to 65535, not '$gdb'"
	fi
	[[ -z $shell$gdb ]] || : "${timeout:=999999999}"
	if [[ $icount ]]; then
		[[ ${cpus:=1} == 1 ]] || die "--icount needs exactly one CPU"
	fi
	[[ ${cpus:=2} =~ $number$ ]] ||
		die "--cpus needs a positive number, not '$cpus'"
	[[ ${timeout:=300} =~ $number$ ]] ||
		die "--timeout needs a positive number of seconds, not '$timeout'"
	[[ $memory =~ ${number}[MG]$ ]] ||
		die "--memory needs a size such as 512M or 6G, not '$memory'"
	[[ $dma =~ ^(iommu|bounce|direct|)$ ]] ||
		die "--dma needs iommu, bounce or direct, not '$dma'"
	[[ -z $dma || ! $kernel =~ ^(5\.10|previous|newest)$ ]] ||
		die "--dma works with 6.1, 6.12, debug or a kernel directory, not with $kernel:" \
			"the rig cannot patch that kernel's rxe"
	if [[ $output ]]; then
		mkdir -p -- "$output" || die "cannot create $output"
		output=$(realpath -- "$output")
	fi
	if [[ $log ]]; then
		: >"$log" || die "cannot write $log"
	fi
}

parse_options() {
	while (($#)); do
		case $1 in
		--help | -h)
			usage
			exit 0
			;;
		--icount) icount=1 ;;
		--numa) numa=1 ;;
		--scratch-root) scratch_root=1 ;;
		--shell) shell=1 ;;
		--kernel | --module | --cpus | --memory | --timeout | --log | --output | --gdb | --dma)
			[[ ${2-} && $2 != -- ]] || die "$1 needs a value"
			set_option "$1" "$2"
			shift
			;;
		--)
			command=("${@:2}")
			break
			;;
		*) die "unknown option '$1'; the command goes after --" ;;
		esac
		shift
	done
	check_options
}
