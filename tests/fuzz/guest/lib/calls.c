// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "../../../selftests/lib/buffer.h"
#include "../../../selftests/lib/pair.h"
#include "calls.h"

/*
 * An array spans under 2^44 bytes, so none that starts below OWN_START reaches
 * the program. MEMORY is for regions, and ends in a read-only and a closed page.
 */
#define MEMORY UINT64_C(0x200000000000)
#define MEMORY_SIZE (32 * PAGE)
#define ARRAYS UINT64_C(0x255555550000)
#define ARRAYS_SIZE (2 * PAGE)
#define OWN_START UINT64_C(0x300000000000)
#define OWN_END UINT64_C(0x800000000000)

#define SLOTS 16
#define WAIT_MS 2
#define CONNECT_MS 300
#define CLOSED_PORT 9

static void map_at(uint64_t addr, size_t size, int protection)
{
	void *want = (void *)(uintptr_t)addr;

	fuzz_check(mmap(want, size, protection,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
			0) == want,
		   "cannot map memory: %m");
}

void calls_map_memory(void)
{
	fuzz_check((uintptr_t)&calls_map_memory > OWN_START + (1ULL << 44),
		   "the program must be position-independent");
	map_at(MEMORY, MEMORY_SIZE, PROT_READ | PROT_WRITE);
	map_at(MEMORY + MEMORY_SIZE, PAGE, PROT_READ);
	map_at(MEMORY + MEMORY_SIZE + PAGE, PAGE, PROT_NONE);
	map_at(ARRAYS, ARRAYS_SIZE, PROT_READ | PROT_WRITE);
}

static void *arrays(void)
{
	return (void *)(uintptr_t)ARRAYS;
}

/* Of one of those types, if there is one. */
static uint32_t some_handle(const struct world *world, unsigned int types)
{
	uint32_t handle = 0, seen = 0;

	for (uint32_t i = 1; i < world->end; i++)
		if (world->objects[i].type &&
		    types & 1U << world->objects[i].type && fuzz_one_in(++seen))
			handle = i;
	return handle;
}

static uint32_t prefer(const struct world *world, enum rdmareg_type type)
{
	uint32_t handle = scene_handle(&world->scene, type);

	return world->objects[handle].type == type && !fuzz_one_in(4) ?
		       handle :
		       some_handle(world, 1U << type);
}

static uint64_t some_addr(void)
{
	return MEMORY + fuzz_below(MEMORY_SIZE);
}

static uint64_t some_length(void)
{
	return 1 + fuzz_below(3 * PAGE);
}

static uint32_t some_access(void)
{
	static const uint32_t rights[] = {
		0,
		ACCESS_READ,
		ACCESS_RW,
		ACCESS_RW | ACCESS_ATOMIC | RDMAREG_ACCESS_RELAXED_ORDERING,
		ACCESS_RW | RDMAREG_ACCESS_MW_BIND,
		ACCESS_RW | RDMAREG_ACCESS_MW_BIND,
		RDMAREG_ACCESS_MW_BIND,
	};

	return fuzz_pick(rights);
}

static uint64_t some_deadline(void)
{
	return fuzz_one_in(4) ? fuzz_below(200) : 0;
}

static struct rdmareg_sockaddr rig_sockaddr(int family)
{
	union ip_address ip = rig_ip(family, 0);
	struct rdmareg_sockaddr addr = {};

	memcpy(&addr, &ip, sizeof(ip));
	return addr;
}

static struct rdmareg_sockaddr some_sockaddr(void)
{
	return rig_sockaddr(fuzz_one_in(4) ? AF_INET6 : AF_INET);
}

static void build_region(const struct world *world, struct call *call)
{
	struct rdmareg_ioc_region_create *region = &call->region;

	region->access = some_access();
	region->deadline_ms = some_deadline();
	region->addr = some_addr();
	region->length = some_length();
	if (call->nr == RDMAREG_IOC_WINDOW_CREATE) {
		uint64_t size = world->objects[call->hdr.handle].length;

		region->access &= ACCESS_RW | ACCESS_ATOMIC;
		region->addr = fuzz_below(size);
		region->length = 1 + fuzz_below(size - region->addr);
	} else if (fuzz_one_in(4)) {
		call->hdr.flags = RDMAREG_REGION_CREATE_IOVA;
		region->iova = region->addr % PAGE + PAGE * fuzz_below(16);
	}
	if (fuzz_one_in(8))
		region->conn = prefer(world, RDMAREG_TYPE_CONN);
}

static uint32_t some_arena_access(void)
{
	return fuzz_one_in(4) ? some_access() & ACCESS_RW :
				ACCESS_RW | ACCESS_ATOMIC;
}

/* Picks an arena and a part of it, and returns the descriptor that names it. */
static int some_part(const struct world *world, __u32 *arena, __u64 *offset,
		     __u64 *length)
{
	uint64_t size;

	*arena = some_handle(world, 1U << RDMAREG_TYPE_ARENA);
	size = world->objects[*arena].length;
	*offset = fuzz_below(size);
	*length = 1 + fuzz_below(size - *offset);
	return fuzz_one_in(2) ? -1 : world->scene.fd;
}

static void build_arena_region(const struct world *world, struct call *call)
{
	struct rdmareg_ioc_arena_region *cut = &call->cut;

	cut->arena_fd = some_part(world, &cut->arena, &cut->offset,
				  &cut->length);
	cut->access = some_access();
	cut->deadline_ms = some_deadline();
	if (fuzz_one_in(8)) {
		call->hdr.flags = RDMAREG_REGION_CREATE_IOVA;
		cut->iova = cut->offset % PAGE + PAGE * fuzz_below(16);
	}
	if (fuzz_one_in(8))
		cut->conn = prefer(world, RDMAREG_TYPE_CONN);
}

static struct rdmareg_ioc_op some_op(const struct world *world, bool dgram)
{
	struct rdmareg_ioc_op op =
		scene_op(&world->scene,
			 dgram ? RDMAREG_OP_SEND : 1 + fuzz_below(5), dgram);

	if (op.data) {
		op.data = some_addr();
		op.length = fuzz_below(128);
	}
	if (op.region) {
		op.region = prefer(world, RDMAREG_TYPE_REGION);
		op.length =
			fuzz_below(MIN(world->objects[op.region].length, PAGE) +
				   1);
	}
	if (op.address)
		op.address = prefer(world, RDMAREG_TYPE_ADDRESS);
	return op;
}

static void build_array(const struct world *world, struct call *call)
{
	bool dgram = world->objects[call->hdr.handle].type ==
		     RDMAREG_TYPE_DGRAM;
	struct rdmareg_ioc_region *items = arrays();
	struct rdmareg_ioc_op *ops = arrays();
	uint32_t *handles = arrays();

	memset(arrays(), 0, ARRAYS_SIZE);
	call->query.info.ptr = ARRAYS;
	call->query.info.count = 1 + fuzz_below(3);
	for (uint32_t i = 0; i < call->query.info.count; i++) {
		if (call->nr == RDMAREG_IOC_SUBMIT) {
			ops[i] = some_op(world, dgram);
		} else if (call->nr == RDMAREG_IOC_REGION_DESTROY_BATCH) {
			handles[i] = some_handle(world,
						 1U << RDMAREG_TYPE_REGION);
		} else if (call->nr == RDMAREG_IOC_REGION_CREATE_BATCH) {
			items[i].addr = some_addr();
			items[i].length = some_length();
			items[i].access = some_access();
			items[i].deadline_ms = some_deadline();
		}
	}
}

static void build_watch(struct call *call)
{
	call->watch.addr = some_addr();
	call->watch.length = fuzz_one_in(8) ? 0 : some_length();
	call->watch.slot = fuzz_below(SLOTS);
}

static void build_connection(struct world *world, struct call *call)
{
	uint32_t domain = call->hdr.handle;

	if (call->nr == RDMAREG_IOC_CONNECT) {
		bool own = fuzz_one_in(4);

		call->connect.dst = own ? world->own_listener :
					  world->peer_listener;
		call->connect.timeout_ms = own ? WAIT_MS : CONNECT_MS;
		if (fuzz_one_in(4))
			call->connect.src = some_sockaddr();
		return;
	}
	if (world->listens)
		scene_stage(&world->scene, call, RDMAREG_IOC_ACCEPT);
	call->hdr.handle = domain;
	call->accept.listener_fd = fuzz_one_in(2) ? -1 : world->scene.fd;
	call->accept.listener = prefer(world, RDMAREG_TYPE_LISTENER);
}

static void build_body(struct world *world, struct call *call)
{
	switch (call->nr) {
	case RDMAREG_IOC_DOMAIN_CREATE:
		if (fuzz_one_in(2))
			strcpy(call->domain.device, rig_device());
		if (fuzz_one_in(2))
			call->domain.ip = some_sockaddr();
		break;
	case RDMAREG_IOC_REGION_CREATE:
	case RDMAREG_IOC_WINDOW_CREATE:
		build_region(world, call);
		break;
	case RDMAREG_IOC_ARENA_CREATE:
		call->arena.addr = some_addr();
		call->arena.length = some_length();
		call->arena.access = some_arena_access();
		break;
	case RDMAREG_IOC_ARENA_IMPORT:
		call->import.fd = world->scene.dmabuf;
		call->import.offset = fuzz_below(2 * PAGE);
		call->import.length = some_length();
		call->import.access = some_arena_access();
		break;
	case RDMAREG_IOC_ARENA_REGION:
		build_arena_region(world, call);
		break;
	case RDMAREG_IOC_ATTACH_ARENA:
		strcpy(call->attach_arena.name, TEST_ATTACH_POINT);
		call->attach_arena.arena_fd =
			some_part(world, &call->attach_arena.arena,
				  &call->attach_arena.offset,
				  &call->attach_arena.length);
		break;
	case RDMAREG_IOC_DEADLINE:
		call->deadline.deadline_ms = some_deadline();
		break;
	case RDMAREG_IOC_ADDRESS_CREATE:
		call->address.attr = world->address;
		break;
	case RDMAREG_IOC_ADDRESS_RESOLVE:
		call->resolve.attr.dst = some_sockaddr();
		if (fuzz_one_in(4))
			call->resolve.attr.src = some_sockaddr();
		break;
	case RDMAREG_IOC_ADDRESS_REPLY:
		call->reply.sender = world->sender;
		break;
	case RDMAREG_IOC_LISTEN:
		call->listen.local = fuzz_one_in(8) ? world->own_listener :
						      some_sockaddr();
		break;
	case RDMAREG_IOC_ACCEPT:
	case RDMAREG_IOC_CONNECT:
		build_connection(world, call);
		break;
	case RDMAREG_IOC_DGRAM_CREATE:
		call->dgram.qkey = SCENE_QKEY;
		break;
	case RDMAREG_IOC_REAP:
		call->reap.min = fuzz_below(2);
		call->reap.timeout_ms = WAIT_MS;
		break;
	case RDMAREG_IOC_RECEIVE:
		call->receive.data = some_addr();
		call->receive.length = 128;
		break;
	case RDMAREG_IOC_ATTACH:
		strcpy(call->attach.name, TEST_ATTACH_POINT);
		call->attach.addr = some_addr();
		call->attach.length = some_length();
		break;
	case RDMAREG_IOC_WATCH_TABLE:
		call->watch_table.slots = SLOTS;
		break;
	case RDMAREG_IOC_WATCH:
		build_watch(call);
		break;
	case RDMAREG_IOC_WATCH_RECORD:
		call->hdr.flags = fuzz_below(2) * RDMAREG_WATCH_RECORD_WRITE;
		call->frames.slot = fuzz_below(SLOTS);
		break;
	case RDMAREG_IOC_WATCH_CHECK:
		call->frames.slot = fuzz_below(SLOTS);
		break;
	case RDMAREG_IOC_WATCH_EVENTS:
		/* Fires the watches on that page. */
		madvise((void *)(uintptr_t)(some_addr() / PAGE * PAGE), PAGE,
			MADV_DONTNEED);
		break;
	}
}

void call_build(struct world *world, struct call *call)
{
	static const unsigned int often[] = {
		RDMAREG_IOC_SUBMIT,	   RDMAREG_IOC_SUBMIT,
		RDMAREG_IOC_REGION_CREATE, RDMAREG_IOC_WINDOW_CREATE,
		RDMAREG_IOC_ARENA_REGION,  RDMAREG_IOC_DESTROY
	};
	const struct ioctl_spec *spec = fuzz_one_in(4) ?
						ioctl_spec(fuzz_pick(often)) :
						&fuzz_pick(ioctl_specs);

	call_init(call, spec->nr,
		  spec->types == 1U << RDMAREG_TYPE_DOMAIN ?
			  prefer(world, RDMAREG_TYPE_DOMAIN) :
			  some_handle(world, spec->types));
	if (spec->element)
		build_array(world, call);
	build_body(world, call);
}

/* An aligned field of any width, or a handle in the place of one. */
static void mutate_field(const struct world *world, uint8_t *bytes, size_t size)
{
	static const uint8_t widths[] = { 1, 2, 4, 4, 4, 8, 8 };
	size_t width = fuzz_pick(widths);
	uint32_t handle = some_handle(world, ~0U);

	width = MIN(width, size);
	bytes += width * fuzz_below(size / width);
	if (width == sizeof(handle) && fuzz_one_in(4))
		memcpy(bytes, &handle, sizeof(handle));
	else
		fuzz_field(bytes, width);
}

void call_mutate(const struct world *world, struct call *call)
{
	const struct ioctl_spec *spec = ioctl_spec(call->nr);
	size_t body = spec ? spec->size - sizeof(call->hdr) : 0;
	unsigned int choice = fuzz_below(24);

	if (choice == 0) {
		call->nr = RDMAREG_IOC(fuzz_below(IOCTL_COUNT + 2));
	} else if (choice == 1) {
		fuzz_field(&call->hdr.size, sizeof(call->hdr.size));
	} else if (choice == 2) {
		call->hdr.size += 8;
		call->bytes[MIN(call->hdr.size - 1, 4095)] |= fuzz_one_in(2);
	} else if (choice == 3) {
		call->hdr.flags ^= 1U << fuzz_below(fuzz_one_in(2) ? 1 : 32);
	} else if (choice < 6) {
		call->hdr.handle = fuzz_below(world->end + 1);
	} else if (choice == 6 || !body) {
		mutate_field(world, call->bytes, sizeof(call->hdr));
	} else if (choice < 18 && spec->reads_elements) {
		mutate_field(world, arrays(),
			     spec->element * (1 + fuzz_below(2)));
	} else {
		mutate_field(world, call->bytes + sizeof(call->hdr), body);
	}
}

static void confine_pointer(__u64 *pointer)
{
	if (*pointer >= OWN_START && *pointer < OWN_END)
		*pointer %= MEMORY;
}

static void confine_ip(const struct world *world, struct rdmareg_sockaddr *addr)
{
	union ip_address ip, rig;

	memcpy(&ip, addr, sizeof(ip));
	if (addr->family == AF_INET) {
		rig = rig_ip(AF_INET, 0);
		ip.in.sin_addr = rig.in.sin_addr;
	} else if (addr->family == AF_INET6) {
		rig = rig_ip(AF_INET6, 0);
		ip.in6.sin6_addr = rig.in6.sin6_addr;
	} else {
		memset(addr->data, 0, sizeof(addr->data));
		return;
	}
	if (ip.in.sin_port && memcmp(addr->data, world->own_listener.data, 2) &&
	    memcmp(addr->data, world->peer_listener.data, 2))
		ip.in.sin_port = htons(CLOSED_PORT);
	memcpy(addr, &ip, sizeof(ip));
}

/* One that was changed becomes the rig's IPv6 address. */
static void confine_gid(const struct world *world, __u8 gid[16])
{
	union ip_address rig = rig_ip(AF_INET6, 0);

	if (memcmp(gid, world->address.dgid, 16) != 0)
		memcpy(gid, &rig.in6.sin6_addr, 16);
}

static void confine_wait(__s32 *timeout_ms, int limit)
{
	if (*timeout_ms < 0 || *timeout_ms > limit)
		*timeout_ms = limit;
}

static void confine_elements(const struct world *world, struct call *call)
{
	struct rdmareg_ioc_region *items = arrays();
	struct rdmareg_ioc_op *ops = arrays();

	for (int i = 0; i < 3; i++) {
		if (call->nr == RDMAREG_IOC_REGION_CREATE_BATCH)
			confine_pointer(&items[i].addr);
		/* QPs 0 and 1 are the subnet manager's and the CM's. */
		if (call->nr == RDMAREG_IOC_SUBMIT && ops[i].address &&
		    ops[i].qpn < 2)
			ops[i].qpn = world->scene.qpn;
	}
}

void call_confine(const struct world *world, struct call *call)
{
	const struct ioctl_spec *spec = ioctl_spec(call->nr);

	if (call->hdr.error != (uintptr_t)&call->err)
		call->hdr.error %= PAGE;
	if (spec && spec->element) {
		confine_pointer(&call->query.info.ptr);
		confine_elements(world, call);
	}
	switch (call->nr) {
	case RDMAREG_IOC_DOMAIN_CREATE:
		confine_ip(world, &call->domain.ip);
		break;
	case RDMAREG_IOC_REGION_CREATE:
		confine_pointer(&call->region.addr);
		break;
	case RDMAREG_IOC_ARENA_CREATE:
		confine_pointer(&call->arena.addr);
		break;
	case RDMAREG_IOC_ADDRESS_CREATE:
		confine_gid(world, call->address.attr.dgid);
		confine_wait(&call->address.timeout_ms, WAIT_MS);
		break;
	case RDMAREG_IOC_ADDRESS_RESOLVE:
		confine_ip(world, &call->resolve.attr.dst);
		confine_ip(world, &call->resolve.attr.src);
		confine_wait(&call->resolve.timeout_ms, WAIT_MS);
		break;
	case RDMAREG_IOC_ADDRESS_REPLY:
		confine_gid(world, call->reply.sender.sgid);
		confine_gid(world, call->reply.sender.dgid);
		confine_wait(&call->reply.timeout_ms, WAIT_MS);
		break;
	case RDMAREG_IOC_LISTEN:
		confine_ip(world, &call->listen.local);
		break;
	case RDMAREG_IOC_ACCEPT:
		confine_wait(&call->accept.timeout_ms, WAIT_MS);
		break;
	case RDMAREG_IOC_CONNECT:
		confine_ip(world, &call->connect.dst);
		confine_ip(world, &call->connect.src);
		confine_wait(&call->connect.timeout_ms, CONNECT_MS);
		break;
	case RDMAREG_IOC_REAP:
		confine_wait(&call->reap.timeout_ms, WAIT_MS);
		break;
	case RDMAREG_IOC_RECEIVE:
		confine_pointer(&call->receive.data);
		confine_wait(&call->receive.timeout_ms, WAIT_MS);
		break;
	case RDMAREG_IOC_ATTACH:
		confine_pointer(&call->attach.addr);
		break;
	}
}
