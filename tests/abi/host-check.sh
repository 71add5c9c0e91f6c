#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# On the host: the tree keeps every released interface, and the check that says so
# fails for each kind of break that is planted in a copy.
# shellcheck disable=SC2016,SC2317

cd "$(dirname "$(realpath "$0")")/../.." || exit
. tests/rig/tap.sh

top=$PWD
symvers=$(tests/abi/symvers "${RDMAREG_TEST_KERNEL:-6.12}") || exit
uapi=include/uapi/linux/rdmareg.h
driver=include/linux/rdmareg.h
library=user/include/rdmareg.h
cache=user/include/rdmareg-cache.h
map=user/lib/librdmareg.map

enter_copy() {
	cp -r --parents include user/include "$map" kernel/{dev,watch} tests/abi/baseline \
		build/lib "$scratch"
	cp "$symvers" "$scratch/Module.symvers"
	cd "$scratch" || return
}

# plant FILE SUBSTITUTION: in Perl, on the whole file. It must change something.
plant() {
	cp "$1" before
	perl -0pi -e "$2" "$1"
	cmp -s "$1" before || return 0
	echo "$2 changes nothing in $1"
	return 1
}

# append FILE TYPE TEXT: add at the end of a struct or enum.
append() {
	plant "$1" "s/^($2 \{.*?)^\}/\$1\t$3\n}/ms"
}

# relink [SONAME]: with the copy's version script, and one more function on offer.
relink() {
	echo 'void rdmareg_planted(void) {}' >planted.c
	"${CC:-cc}" -shared -fPIC -o build/lib/librdmareg.so planted.c \
		-Wl,-soname,"${1:-librdmareg.so.1}" -Wl,--version-script="$map" \
		"$top"/build/obj/user/lib/*.o
}

check() {
	"$top/tests/abi/check" "$@"
}

# breaks INTERFACE FINDING...: the check fails, and prints each as a line.
breaks() {
	local said finding status=0

	said=$(check Module.symvers "$1" 2>&1) || status=$?
	expect "the status after '$said'" "$status" 1
	for finding in "${@:2}"; do
		expect "the findings" $'\n'"$said" $'*\n'"$1: $finding"$'\n*'
	done
}

test_the_tree_keeps_every_released_interface() {
	check "$symvers"
}

test_a_removed_or_renumbered_ioctl_fails() {
	enter_copy
	plant "$uapi" 's/^#define RDMAREG_IOC_REVOKE .*\n//m'
	plant "$uapi" 's/(RDMAREG_IOC_LISTEN RDMAREG_IOC)\(15\)/$1(99)/'
	plant kernel/dev/ioctl.c 's/^\tCOMMAND\(SHUTDOWN,.*\n//m'
	breaks uapi 'constant RDMAREG_IOC_REVOKE was removed' \
		"constant RDMAREG_IOC_LISTEN changed from '7055' to '7139'" \
		'ioctl RDMAREG_IOC_SHUTDOWN was removed'
}

test_an_ioctl_that_refuses_a_released_size_fails() {
	enter_copy
	plant kernel/dev/ioctl.c 's/(\(REGION_CREATE,\s+\w+,\s+\w+,\s+)\w+/$1deadline_ms/'
	breaks uapi "ioctl RDMAREG_IOC_REGION_CREATE changed from '*72 bytes' to '*80 bytes'"
}

test_a_reordered_retyped_or_removed_field_fails() {
	enter_copy
	plant "$uapi" 's/(\t__u32 backlog;\n)(\t__u32 out_handle;\n)/$2$1/'
	plant "$uapi" 's/__s32 listener_fd;/__u32 listener_fd;/'
	plant "$uapi" 's/\t__u8 path_bits;\n(\t__u32 reserved)/$1/'
	breaks uapi "member rdmareg_ioc_listen.backlog changed from '__u32 at 56' to '__u32 at 60'" \
		"member rdmareg_ioc_accept.listener_fd changed from '__s32 *' to '__u32 *'" \
		'member rdmareg_address_attr.path_bits was removed'
}

test_an_appended_member_hides_no_other_change() {
	enter_copy
	append "$uapi" 'struct rdmareg_gid_info' '__u32 planted;'
	plant "$uapi" 's/__u32 ifindex;/__s32 ifindex;/'
	breaks uapi 'member rdmareg_gid_info.ifindex changed *'
}

test_a_changed_constant_or_enumerator_fails() {
	enter_copy
	plant "$uapi" 's/(define RDMAREG_BATCH_MAX) \d+/$1 512/'
	plant "$uapi" 's{"/dev/rdmareg"}{"/dev/other"}'
	plant "$uapi" 's/^(\tRDMAREG_OP_SEND,)/\tRDMAREG_OP_PLANTED,\n$1/m'
	breaks uapi "constant RDMAREG_BATCH_MAX changed from '1024' to '512'" \
		'macro RDMAREG_DEVICE_PATH changed *' \
		"constant RDMAREG_OP_SEND changed from '5' to '6'"
}

test_growing_a_struct_of_fixed_size_fails() {
	enter_copy
	append "$uapi" 'struct rdmareg_completion' '__aligned_u64 planted;'
	breaks uapi "struct rdmareg_completion changed from '40 bytes' to '48 bytes'"
}

test_a_member_in_padding_fails() {
	enter_copy
	plant "$uapi" 's/^(struct rdmareg_gid_info \{.*?)^\}/$1\t__u8 last;\n}/ms'
	check --record Module.symvers uapi
	append "$uapi" 'struct rdmareg_gid_info' '__u8 planted;'
	breaks uapi 'member rdmareg_gid_info.planted was added neither *'
}

test_a_change_on_32_bits_alone_fails() {
	enter_copy
	plant "$library" 's/\tvoid \*reserved_ptr;\n(\tuint64_t deadline_ms;)/\tuint64_t planted;\n$1/'
	breaks librdmareg \
		"member rdmareg_region_attr.deadline_ms changed from '* 72/48' to '* 72/52'"
}

test_a_removed_or_restricted_export_fails() {
	enter_copy
	plant Module.symvers 's/^.*\trdmareg_pool_fence\t.*\n//m'
	plant Module.symvers 's/(\trdmareg_io_map\t.*\t).*/$1PLANTED/'
	breaks kernel 'export rdmareg_pool_fence was removed' \
		'export rdmareg_io_map changed from * to *PLANTED*'
}

test_a_change_to_the_header_for_drivers_fails() {
	enter_copy
	plant "$driver" 's/(rdmareg_pool_stray_key\(struct rdmareg_pool \*pool,) u32/$1 u64/'
	plant "$driver" 's/void __user \*user;/void *user;/'
	plant "$driver" 's/(\(\*done\)\(struct rdmareg_io \*io), int error/$1/'
	plant "$driver" 's/(\tu32 rkey;\n)(\tu32 lkey;\n)/$2$1/'
	breaks kernel "function rdmareg_pool_stray_key changed from '*u32)' to '*u64)'" \
		'member rdmareg_region_request.user changed *' \
		'member rdmareg_io.done changed *' 'member rdmareg_key.rkey changed *'
}

test_an_inline_or_constant_for_drivers_is_kept_once_released() {
	enter_copy
	plant "$driver" 's/\z/#define RDMAREG_PLANTED BIT(3)\n/'
	plant "$driver" 's/\z/static inline bool rdmareg_planted(gfp_t gfp)\n{\n\treturn f(gfp);\n}\n/'
	check --record Module.symvers kernel
	plant "$driver" 's/PLANTED BIT\(3\)/PLANTED BIT(4)/; s/bool (rdmareg_planted)/int $1/'
	breaks kernel "constant RDMAREG_PLANTED changed from '8' to '16'" \
		'function rdmareg_planted changed *'
}

test_a_removed_or_moved_library_symbol_fails() {
	enter_copy
	plant "$map" 's/\trdmareg_region_lkey;\n//; s/\trdmareg_region_rkey;\n//'
	plant "$map" 's/\z/RDMAREG_99 { rdmareg_region_rkey; };\n/'
	plant "$map" 's/(\trdmareg_region_put;\n)/$1\trdmareg_planted;\n/'
	relink librdmareg.so.2
	breaks librdmareg 'symbol rdmareg_region_lkey@RDMAREG_1.0 was removed' \
		'symbol rdmareg_region_rkey@RDMAREG_1.0 was removed' \
		'symbol rdmareg_planted@RDMAREG_1.0 was added to a released version node' \
		'soname librdmareg changed *'
}

test_a_changed_library_prototype_or_type_fails() {
	enter_copy
	plant "$library" 's/^uint64_t (rdmareg_region_iova)/uint32_t $1/m'
	breaks librdmareg "function rdmareg_region_iova changed from 'uint64_t *' to 'uint32_t *'"
	plant "$cache" 's/^(int rdmareg_cache_flush\(.*)\);/$1, int flags);/m'
	append "$cache" 'struct rdmareg_lease' 'void *private_planted;'
	breaks librdmareg-cache 'function rdmareg_cache_flush changed *' \
		'struct rdmareg_lease changed *'
}

test_allowed_additions_pass_and_are_kept_once_recorded() {
	enter_copy
	append "$uapi" 'enum rdmareg_cause' 'RDMAREG_CAUSE_PLANTED,'
	append "$uapi" 'struct rdmareg_ioc_listen' '__aligned_u64 planted;'
	append "$uapi" 'struct rdmareg_region_info' '__aligned_u64 planted;'
	plant "$uapi" 's/^(struct rdmareg_token \{.*?)reserved;/$1planted;/ms'
	plant "$uapi" 's/(\t\t__u8 room\[)/\t\t__u32 planted;\n$1/'
	plant "$uapi" 's/\z/#define RDMAREG_IOC_PLANTED RDMAREG_IOC(99)\n/'
	append "$driver" 'struct rdmareg_pool_attr' 'gfp_t planted;'
	plant "$driver" 's/struct llist_node node;/spinlock_t private_planted;/'
	plant Module.symvers 's/\z/0x0\trdmareg_planted\trdmareg\tEXPORT_SYMBOL_GPL\t\n/'
	append "$library" 'struct rdmareg_span_attr' 'uint64_t planted;'
	plant "$library" 's/\z/void rdmareg_planted(void);\n/'
	plant "$map" 's/\z/RDMAREG_99 { rdmareg_planted; };\n/'
	append "$cache" 'struct rdmareg_cache_stats' 'uint64_t planted;'
	relink
	check --record Module.symvers
	expect "what is recorded" "$(cat tests/abi/baseline/* | grep -ci planted)" 12
	cp "$top/$uapi" "$uapi"
	breaks uapi 'constant RDMAREG_CAUSE_PLANTED was removed'
}

test_outgrowing_the_room_in_a_listing_entry_fails() {
	enter_copy
	append "$uapi" 'struct rdmareg_pool_info' '__u8 planted[256];'
	breaks uapi 'struct rdmareg_entry changed *'
}

test_no_baseline_is_recorded_over_a_broken_one() {
	local status=0

	enter_copy
	plant "$uapi" 's/\z/#define RDMAREG_PLANTED 1\n/'
	plant Module.symvers 's/^.*\trdmareg_pool_fence\t.*\n//m'
	check --record Module.symvers uapi kernel || status=$?
	expect status "$status" 1
	diff -r "$top/tests/abi/baseline" tests/abi/baseline
}

test_a_missing_or_empty_baseline_fails() {
	enter_copy
	: >tests/abi/baseline/kernel
	breaks kernel
	rm tests/abi/baseline/kernel
	breaks kernel
}

run_tests
