#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# In the guest: how rdmareg run starts a program.
# shellcheck disable=SC2016

. "$(dirname "$0")/../selftests/lib/command.sh"

library=$(realpath build/lib/librdmareg-preload.so)

test_arguments_reach_the_program_unchanged() {
	run 0 rdmareg run printf '<%s>' --verbose -h '' 'a b' -- '$(x)'
	expect output "$out$err" '<--verbose><-h><><a b><--><$(x)>'
	ln -s /bin/echo "$scratch/--verbose"
	PATH=$scratch:$PATH run 0 rdmareg run -- --verbose x
	expect output "$out$err" x
}

test_only_ld_preload_is_added_to_the_environment() {
	local rdmareg

	rdmareg=$(command -v rdmareg)
	run 0 env -i 'A=b c' "$rdmareg" run env
	expect environment "$out" $'A=b c\n'"LD_PRELOAD=$library"
	run 0 env -i LD_PRELOAD=libm.so.6 "$rdmareg" run "$rdmareg" run env
	expect environment "$out" "LD_PRELOAD=$library:libm.so.6"
}

test_the_process_keeps_its_id_signals_streams_and_status() {
	local show=(grep -E '^Sig(Ign|Blk|Cgt)' /proc/self/status)
	local set=(env --ignore-signal=HUP --block-signal=USR1)

	run 0 "${set[@]}" rdmareg run "${show[@]}"
	expect signals "$out" "$("${set[@]}" "${show[@]}")"
	run 0 sh -c 'exec rdmareg run sh -c "test \$\$ = $$"'
	run 0 sh -c 'exec rdmareg run test ! -e /proc/self/fd/0 <&-'
	run 42 rdmareg run sh -c 'exit 42'
	run 143 rdmareg run sh -c 'kill -TERM $$'
}

test_a_program_that_cannot_start_is_named_as_text() {
	misuse 'no program was given' run --verbose
	misuse "unknown option '--quiet'" run --quiet true
	run 127 rdmareg run $'no\nsuch\e%s'
	expect error "$err" "rdmareg run: cannot run 'no?x0asuch?x1b%s': No such file or directory"
	touch "$scratch/text"
	run 126 rdmareg run "$scratch/text"
	expect error "$err" "rdmareg run: cannot run '*/text': Permission denied"
}

test_a_program_that_uses_neither_library_gets_nothing() {
	local look='ls /proc/$$/fd; ls /proc/$$/task | wc -l; grep -c " wf" /proc/$$/smaps;
		grep -c -e rdmareg-watch -e libibverbs /proc/$$/maps; true'

	run 0 sh -c "$look"
	local plain=$out
	run 0 rdmareg run sh -c "$look"
	expect 'descriptors, threads and mappings' "$out$err" "$plain"
	ln -s /bin/bash "$scratch/"$'a\n%n'
	run 0 rdmareg run --verbose "$scratch/"$'a\n%n' -c '(exit); exit'
	expect report "$err" 'rdmareg run: a?x0a%n\[+([0-9])\]: used neither UCX nor libfabric'
}

test_a_program_that_cannot_be_preloaded_runs_with_a_warning() {
	PATH=$PATH:/sbin run 0 rdmareg run ldconfig --version
	expect output "$out" 'ldconfig*'
	expect error "$err" 'rdmareg run: warning: ldconfig is not protected: it is statically linked'
	echo '#!/sbin/ldconfig --version' >"$scratch/script"
	chmod +x "$scratch/script"
	run 0 rdmareg run "$scratch/script"
	expect error "$err" '*/script is not protected: * its interpreter'
	install -o 1000 -m 4755 /bin/true "$scratch/true"
	run 0 rdmareg run "$scratch/true"
	expect error "$err" '*/true is not protected: it is set-user-ID or set-group-ID'
}

test_the_library_is_found_where_it_is_installed() {
	local prefix="$scratch/a prefix"

	mkdir -p "$prefix/"{bin,lib/rdmareg}
	cp build/bin/rdmareg "$prefix/bin"
	cp build/lib/librdmareg.so.1 "$prefix/lib"
	run 125 "$prefix/bin/rdmareg" run echo started
	expect error "$out$err" 'rdmareg run: cannot find librdmareg-preload.so in *'
	cp "$library" "$prefix/lib/rdmareg"
	run 0 "$prefix/bin/rdmareg" run cat /proc/self/maps
	expect mappings "$out" "*$prefix/lib/rdmareg/librdmareg-preload.so*"
	expect error "$err" ''
}

test_it_needs_the_watch_module_and_no_other() {
	rmmod rdmareg
	afterwards 'insmod "$RDMAREG_MODULE_DIR/rdmareg.ko"; chmod 0666 /dev/rdmareg'
	run 0 rig-hpc ucx rdmareg run build/tests/preload/scenario \
		build/tests/preload/plugins/ucx.so fresh
	rmmod rdmareg_watch
	afterwards 'insmod "$RDMAREG_MODULE_DIR/rdmareg_watch.ko"'
	run 125 rdmareg run echo started
	expect error "$out$err" \
		"rdmareg run: cannot open /dev/rdmareg-watch: *'sudo modprobe rdmareg_watch'"
}

run_tests
