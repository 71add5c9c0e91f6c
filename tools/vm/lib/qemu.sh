# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Starting, following and stopping QEMU. The guest reports on its "status"
# port, one line each: "started", "exited STATUS", then "leak TEXT" or "clean";
# or "error TEXT" at any point. For gdb, "sections" and "ready" follow "started".
# shellcheck disable=SC2034,SC2154

readonly BOOT_TIMEOUT=400 KVM_PROBE_TIMEOUT=5
# With ERMS the kernel copies with "rep movsb", which TCG emulates byte by byte.
readonly TCG_CPU=max,la57=off,erms=off

qemu=(qemu-system-x86_64 -nodefaults -no-user-config -display none -nic none
	-no-reboot)
qemu_pid='' tail_pids=()

kernel_args=(
	console=ttyS0 quiet panic=-1 oops=panic printk.devkmsg=on
	sysrq_always_enabled
	# The kernel reports no leaked objects when a merged slab cache is destroyed.
	slab_nomerge
	# These only save time.
	mitigations=off cryptomgr.notests no_timer_check tsc=reliable
	rcupdate.rcu_expedited=1 security=none lsm=capability audit=0 noresume
	i8042.noaux 8250.nr_uarts=1 dummy.numdummies=0
)

kernel_image() {
	if [[ -e $kernel_dir/bzImage ]]; then
		echo "$kernel_dir/bzImage"
	else
		echo "$kernel_dir/vmlinux"
	fi
}

# Under some hypervisors /dev/kvm opens but cannot run a guest. So boot a kernel
# with no root file system: KVM works if the kernel gets as far as its panic.
probe_kvm() {
	timeout -s KILL --foreground "$KVM_PROBE_TIMEOUT" "${qemu[@]}" \
		-accel kvm -cpu host -m 256M -kernel "$(kernel_image)" \
		-append 'console=ttyS0 quiet panic=-1' -serial file:console \
		2>/dev/null || true
	if grep -qs 'Unable to mount root' console; then
		echo kvm
	else
		echo tcg
	fi >accel
}

choose_accel() {
	local entry

	accel=${RDMAREG_ACCEL-}
	[[ $accel =~ ^(kvm|tcg|mttcg|)$ ]] ||
		die "RDMAREG_ACCEL must be kvm, tcg or mttcg, not '$accel'"
	if [[ $icount ]]; then
		accel=tcg
	elif [[ $accel ]]; then
		return
	elif [[ -r /dev/kvm && -w /dev/kvm ]]; then
		entry=accel-$(</proc/sys/kernel/random/boot_id)
		cache_entry "$entry" probe_kvm
		accel=$(<"$cache_dir/$entry/accel")
	else
		accel=tcg
	fi
}

add_share() {
	args+=(-fsdev "local,id=$1,path=${2//,/,,},security_model=none,multidevs=remap${3-}"
		-device "virtio-9p-pci,fsdev=$1,mount_tag=$1")
}

add_port() {
	args+=(-chardev "file,id=$1,path=$1,append=on"
		-device "virtserialport,chardev=$1,nr=$2")
}

start_qemu() {
	local args=() extra=''

	# On a busy host the TSC can be calibrated so badly that timeouts fire at once.
	[[ $accel == kvm || $icount ]] || extra=clocksource=hpet
	if grep -q '^CONFIG_DEBUG_KMEMLEAK=y' "$kernel_dir/build/.config" &&
		! grep -q '^CONFIG_DEBUG_KMEMLEAK_DEFAULT_OFF=y' "$kernel_dir/build/.config"; then
		# With every allocation traced, interpreting ACPI's methods takes minutes.
		extra+=' pci=noacpi initcall_blacklist=acpi_init'
		# Old pointers in memory that is reused would hide leaks.
		extra+=' init_on_alloc=1'
	fi
	[[ -z $gdb ]] || extra+=' nokaslr'
	add_cpus_and_memory
	add_dma_devices
	args+=(-kernel "$(kernel_image)" -initrd initramfs
		-append "${kernel_args[*]} $extra"
		-serial file:console -monitor pipe:monitor
		-device virtio-serial-pci)

	# With a thread for each CPU, QEMU 7.2 can go on running code that the
	# kernel has patched, so any static key can oops or hang the guest.
	case $accel in
	kvm) args+=(-accel kvm -cpu host) ;;
	tcg) args+=(-accel 'tcg,thread=single' -cpu "$TCG_CPU") ;;
	mttcg) args+=(-accel 'tcg,thread=multi' -cpu "$TCG_CPU") ;;
	esac
	[[ -z $icount ]] || args+=(-icount 'shift=0,sleep=off')
	add_share root / ,readonly=on
	[[ -z $output ]] || add_share output "$output"
	add_port status 1
	add_port stdout 2
	add_port stderr 3
	[[ -z $gdb ]] || args+=(-gdb "tcp:127.0.0.1:$gdb" -chardev 'pipe,id=go,path=go'
		-device 'virtserialport,chardev=go,nr=4')
	[[ -z $shell ]] || args+=(-chardev 'stdio,id=shell,signal=off,mux=on'
		-device 'virtconsole,chardev=shell,nr=0')

	(
		cd "$run_dir" || exit
		[[ $shell ]] || exec >&2
		# The parent-death signal stops the guest even if we are killed.
		exec setpriv --pdeathsig KILL "${qemu[@]}" "${args[@]}"
	) <&"$input_fd" 2>"$run_dir/qemu.log" &
	qemu_pid=$!
	tail -c +1 -s 0.1 -f --pid "$qemu_pid" "$run_dir/stdout" &
	tail_pids=($!)
	tail -c +1 -s 0.1 -f --pid "$qemu_pid" "$run_dir/stderr" >&2 &
	tail_pids+=($!)
}

stop_qemu() {
	[[ $qemu_pid ]] || return 0
	kill "$qemu_pid" 2>/dev/null || true
	wait "$qemu_pid" "${tail_pids[@]}" || true
	qemu_pid=''
}

open_channels() {
	mkfifo "$run_dir"/{status,monitor.in,go.in}
	touch "$run_dir"/{stdout,stderr,console,monitor.out,go.out}
	if [[ $shell ]]; then
		exec {input_fd}<&0
	else
		exec {input_fd}</dev/null
	fi
	exec {status_fd}<>"$run_dir/status" {monitor_fd}<>"$run_dir/monitor.in"
}

# SysRq works from the keyboard interrupt, so it needs no task to run.
dump_tasks() {
	local key size tries

	for key in l t; do
		echo "sendkey alt-sysrq-$key" >&"$monitor_fd"
		for ((tries = 0; tries < 30; tries++)); do
			size=$(stat -c %s "$run_dir/console")
			sleep 1
			((size != $(stat -c %s "$run_dir/console"))) || break
		done
	done
}

# Sets phase (boot, command or unload), ending (clean, leak, error, hang or
# died), detail and command_status.
follow_guest() {
	local deadline=$((SECONDS + BOOT_TIMEOUT)) looked=$SECONDS line='' part words

	phase=boot ending='' detail='' command_status=0
	while [[ -z $ending ]]; do
		if ! IFS= read -r -t 0.3 -u "$status_fd" part; then
			line+=$part
			if ! kill -0 "$qemu_pid" 2>/dev/null; then
				ending=died
			elif ((SECONDS > deadline)); then
				ending=hang detail=timeout
			elif [[ -z $shell$gdb ]] && ((SECONDS >= looked + 5)); then
				looked=$SECONDS
				! keeps_stalling || ending=hang detail=stall
			fi
			continue
		fi
		line+=$part
		case $line in
		started) phase=command deadline=$((SECONDS + timeout)) ;;
		sections\ *)
			read -ra words <<<"$line"
			note_sections "${words[@]:1}"
			;;
		ready) await_gdb ;;
		exited\ *) phase=unload command_status=${line#* } ;;
		*) ending=${line%% *} detail=${line#* } ;;
		esac
		line=''
	done
}

# A failed boot is retried, because the job cannot have caused the failure. Once
# the job has begun, nothing is retried.
run_guest() {
	local attempt

	open_channels
	for attempt in 1 2 3; do
		start_qemu
		follow_guest
		[[ $phase != boot && $ending == hang ]] && dump_tasks
		stop_qemu
		[[ $phase == boot && $ending != error ]] || break
		[[ -s $run_dir/console ]] || break
		((attempt == 3)) || say "the guest did not boot; trying again"
	done
}
