// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A description of every ioctl, and the means to make one. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "check.h"
#include "pair.h"
#include "raw.h"

#define TYPE(type) (1U << RDMAREG_TYPE_##type)
#define QUEUES (TYPE(CONN) | TYPE(DGRAM))
#define ENDPOINTS (QUEUES | TYPE(LISTENER))

#define OFFSET(member) \
	(offsetof(struct call, member) - offsetof(struct call, hdr))
#define SIZE(...) sizeof(((struct call *)0)->__VA_ARGS__)
#define FIELD(...)                                     \
	{                                              \
		OFFSET(__VA_ARGS__), SIZE(__VA_ARGS__) \
	}

#define IOCTL(id, member) \
	.name = #id, .nr = RDMAREG_IOC_##id, .size = SIZE(member)
#define MAKES(id, ...)                               \
	IOCTL(id, __VA_ARGS__), .has_outputs = true, \
				.out_handle = OFFSET(__VA_ARGS__.out_handle)
#define LISTS(id, member)                                                   \
	IOCTL(id, list), .has_outputs = true, .element = SIZE(data.member), \
			 .reserved = { FIELD(list.reserved) }
#define QUERIES(id, member) IOCTL(id, query), .element = SIZE(data.member)
#define GROWTH(member, first) \
	(SIZE(data.member) -  \
	 offsetof(typeof(((struct call *)0)->data.member), first))

const struct ioctl_spec ioctl_specs[IOCTL_COUNT] = {
	{ IOCTL(DESTROY, hdr), .types = ~0U },
	{ IOCTL(REVOKE, hdr),
	  .types = TYPE(DOMAIN) | TYPE(REGION) | TYPE(ARENA) },
	{ IOCTL(SHUTDOWN, hdr), .types = ENDPOINTS },
	{ LISTS(LIST_DEVICES, device), .element_growth = GROWTH(device, dma) },
	{ LISTS(LIST_GIDS, gid), .types = TYPE(DOMAIN) },
	{ LISTS(LIST_OBJECTS, entry) },
	{ QUERIES(QUERY_DEVICE, device), .types = TYPE(DOMAIN),
	  .element_growth = GROWTH(device, dma) },
	{ QUERIES(QUERY_REGION, region), .types = TYPE(REGION),
	  .element_growth = GROWTH(region, time_left_ms) },
	{ QUERIES(QUERY_ADDRESS, address), .types = TYPE(ADDRESS) },
	{ QUERIES(QUERY_ENDPOINT, endpoint), .types = ENDPOINTS },
	{ MAKES(DOMAIN_CREATE, domain),
	  .reserved = { FIELD(domain.reserved) } },
	{ MAKES(REGION_CREATE, region), .types = TYPE(DOMAIN),
	  .flags = RDMAREG_REGION_CREATE_IOVA,
	  .growth = SIZE(region.deadline_ms),
	  .reserved = { FIELD(region.reserved), FIELD(region.iova) } },
	{ MAKES(ADDRESS_CREATE, address), .types = TYPE(DOMAIN),
	  .reserved = { FIELD(address.attr.reserved) } },
	{ MAKES(ADDRESS_RESOLVE, resolve), .types = TYPE(DOMAIN),
	  .reserved = { FIELD(resolve.attr.reserved) } },
	{ MAKES(ADDRESS_REPLY, reply), .types = TYPE(DOMAIN),
	  .reserved = { FIELD(reply.sender.reserved) } },
	{ MAKES(LISTEN, listen),
	  .growth = SIZE(listen.tos) + SIZE(listen.reserved),
	  .reserved = { FIELD(listen.reserved) } },
	{ MAKES(ACCEPT, accept), .types = TYPE(DOMAIN),
	  .reserved = { FIELD(accept.queue.reserved) } },
	{ MAKES(CONNECT, connect), .types = TYPE(DOMAIN),
	  .reserved = { FIELD(connect.queue.reserved) } },
	{ MAKES(DGRAM_CREATE, dgram), .types = TYPE(DOMAIN),
	  .reserved = { FIELD(dgram.queue.reserved), FIELD(dgram.reserved) } },
	{ IOCTL(SUBMIT, submit), .types = QUEUES, .element = SIZE(data.op),
	  .reads_elements = true },
	{ IOCTL(REAP, reap), .types = QUEUES, .has_outputs = true,
	  .flags = RDMAREG_REAP_RESTART, .element = SIZE(data.completion),
	  .reserved = { FIELD(reap.reserved) } },
	{ IOCTL(RECEIVE, receive), .types = QUEUES, .has_outputs = true,
	  .flags = RDMAREG_RECEIVE_IMMEDIATE,
	  .reserved = { FIELD(receive.reserved) } },
	{ MAKES(ATTACH, attach), .flags = RDMAREG_ATTACH_READ_ONLY,
	  .reserved = { FIELD(attach.reserved) } },
	{ QUERIES(QUERY_SPAN, span), .types = TYPE(SPAN) },
	{ IOCTL(WATCH_TABLE, watch_table), .watch = true,
	  .flags = RDMAREG_WATCH_TABLE_VERBS,
	  .reserved = { FIELD(watch_table.reserved) } },
	{ IOCTL(WATCH, watch), .watch = true, .has_outputs = true,
	  .reserved = { FIELD(watch.reserved) } },
	{ IOCTL(WATCH_EVENTS, watch_events), .watch = true, .has_outputs = true,
	  .element = SIZE(data.slot),
	  .reserved = { FIELD(watch_events.reserved) } },
	{ IOCTL(WATCH_RECORD, frames), .watch = true, .has_outputs = true,
	  .flags = RDMAREG_WATCH_RECORD_WRITE,
	  .reserved = { FIELD(frames.reserved), FIELD(frames.reserved2) } },
	{ IOCTL(WATCH_CHECK, frames), .watch = true, .has_outputs = true,
	  .reserved = { FIELD(frames.reserved), FIELD(frames.reserved2) } },
	{ LISTS(WATCH_LIST, watches), .watch = true },
	{ MAKES(WINDOW_CREATE, region), .types = TYPE(REGION),
	  .flags = RDMAREG_REGION_CREATE_IOVA,
	  .reserved = { FIELD(region.reserved), FIELD(region.iova) } },
	{ IOCTL(DEADLINE, deadline), .types = TYPE(REGION) },
	{ IOCTL(REGION_CREATE_BATCH, batch), .types = TYPE(DOMAIN),
	  .element = SIZE(data.item), .reads_elements = true,
	  .reserved = { FIELD(batch.reserved) } },
	{ IOCTL(REGION_DESTROY_BATCH, batch), .element = SIZE(data.handle),
	  .reads_elements = true,
	  .reserved = { FIELD(batch.conn), FIELD(batch.reserved) } },
	{ QUERIES(QUERY_TOKEN, token), .types = TYPE(REGION) },
	{ IOCTL(LIST_HOLDERS, holders), .has_outputs = true,
	  .element = SIZE(data.holder),
	  .reserved = { FIELD(list.reserved), FIELD(holders.reserved) } },
	{ LISTS(LIST_LISTENERS, listener) },
	{ IOCTL(READY, ready), .has_outputs = true, .element = SIZE(data.event),
	  .reserved = { FIELD(ready.reserved) } },
	{ MAKES(ARENA_CREATE, arena) },
	{ MAKES(ARENA_IMPORT, import), .reserved = { FIELD(import.reserved) } },
	{ MAKES(ARENA_REGION, cut), .types = TYPE(DOMAIN),
	  .flags = RDMAREG_REGION_CREATE_IOVA,
	  .reserved = { FIELD(cut.reserved), FIELD(cut.iova) } },
	{ QUERIES(QUERY_ARENA, arena), .types = TYPE(ARENA) },
	{ LISTS(LIST_ARENAS, arena) },
	{ MAKES(ATTACH_ARENA, attach_arena), .flags = RDMAREG_ATTACH_READ_ONLY,
	  .reserved = { FIELD(attach_arena.reserved) } },
};

const struct ioctl_spec *ioctl_spec(unsigned int nr)
{
	for (int i = 0; i < IOCTL_COUNT; i++)
		if (ioctl_specs[i].nr == nr)
			return &ioctl_specs[i];
	return NULL;
}

int raw_open(void)
{
	int fd = open(RDMAREG_DEVICE_PATH, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		fatal("cannot open %s", RDMAREG_DEVICE_PATH);
	return fd;
}

int raw_open_watch(void)
{
	int fd = open(RDMAREG_WATCH_PATH, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		fatal("cannot open %s", RDMAREG_WATCH_PATH);
	return fd;
}

void call_init(struct call *call, unsigned int nr, uint32_t handle)
{
	const struct ioctl_spec *spec = ioctl_spec(nr);

	memset(call, 0, sizeof(*call));
	call->nr = nr;
	call->hdr.size = spec ? spec->size : sizeof(call->hdr);
	call->hdr.error = (uintptr_t)&call->err;
	call->hdr.handle = handle;
	if (spec && spec->element)
		call->query.info = (struct rdmareg_ioc_array){
			.ptr = (uintptr_t)&call->data,
			.count = 1,
			.size = spec->element,
		};
}

int call_make_at(int fd, struct call *call, void *arg)
{
	memset(&call->err, 0, sizeof(call->err));
	return ioctl(fd, call->nr, arg) ? -errno : 0;
}

int call_make(int fd, struct call *call)
{
	return call_make_at(fd, call, &call->hdr);
}

bool call_gave(const struct call *call, int ret, int errnum, int cause)
{
	const struct ioctl_spec *spec = ioctl_spec(call->nr);

	if (ret == -errnum && call->err.cause == (uint32_t)cause)
		return true;
	return complain(
		"%s (%#x): expected %s, %s; got %s, %s (value %llu, limit %llu)",
		spec ? spec->name : "ioctl", call->nr, strerrorname_np(errnum),
		rdmareg_cause_name(cause), strerrorname_np(-ret),
		rdmareg_cause_name(call->err.cause), call->err.value,
		call->err.limit);
}

bool call_works(int fd, struct call *call)
{
	return call_gave(call, call_make(fd, call), 0, RDMAREG_CAUSE_NONE);
}

uint32_t call_must(int fd, struct call *call)
{
	size_t offset = ioctl_spec(call->nr)->out_handle;
	uint32_t handle = 0;

	if (!call_works(fd, call))
		fatal("cannot go on");
	if (offset)
		memcpy(&handle, call->bytes + offset, sizeof(handle));
	return handle;
}

uint32_t raw_domain(int fd)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_DOMAIN_CREATE, 0);
	snprintf(call.domain.device, sizeof(call.domain.device), "%s",
		 rig_device());
	return call_must(fd, &call);
}

uint32_t raw_arena(int fd, void *addr, size_t length)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_ARENA_CREATE, 0);
	call.arena.addr = (uintptr_t)addr;
	call.arena.length = length;
	call.arena.access = ACCESS_RW;
	return call_must(fd, &call);
}

uint32_t raw_region(int fd, uint32_t domain, void *addr, size_t length)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_REGION_CREATE, domain);
	call.region.addr = (uintptr_t)addr;
	call.region.length = length;
	call.region.access = ACCESS_RW | ACCESS_ATOMIC;
	return call_must(fd, &call);
}
