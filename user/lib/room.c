// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * When an ioctl hits a resource limit, asks the process's registration caches
 * to evict idle entries, and retries. The only state is the caches' callback,
 * which is read and written atomically.
 */
#include <stdatomic.h>
#include <unistd.h>

#include "abi.h"

static _Atomic rr_room_maker room_maker;

void rr_set_room_maker(rr_room_maker maker)
{
	atomic_store(&room_maker, maker);
}

static bool makes_key(unsigned long request)
{
	return request == RDMAREG_IOC_REGION_CREATE ||
	       request == RDMAREG_IOC_REGION_CREATE_BATCH ||
	       request == RDMAREG_IOC_WINDOW_CREATE ||
	       request == RDMAREG_IOC_ARENA_REGION ||
	       request == RDMAREG_IOC_ATTACH ||
	       request == RDMAREG_IOC_ATTACH_ARENA;
}

/* Returns whether evicting idle registrations could cure this failure. */
static bool eviction_helps(unsigned long request, uint32_t cause)
{
	switch (cause) {
	case RDMAREG_CAUSE_MEMLOCK:
	case RDMAREG_CAUSE_CGROUP_LIMIT:
		return true;
	case RDMAREG_CAUSE_USER_LIMIT:
		/* The watch module has a limit of its own. */
		return request != RDMAREG_IOC_WATCH_TABLE;
	case RDMAREG_CAUSE_NO_MEMORY:
	case RDMAREG_CAUSE_DEVICE_FULL:
	case RDMAREG_CAUSE_HANDLE_LIMIT:
		return makes_key(request);
	default:
		return false;
	}
}

static uint64_t whole_pages(uint64_t addr, uint64_t length)
{
	uint64_t mask = sysconf(_SC_PAGESIZE) - 1;

	return ((addr & mask) + length + mask) & ~mask;
}

/*
 * The bytes that the ioctl still had to pin when it failed at element @index.
 */
static uint64_t bytes_to_pin(unsigned long request, const void *cmd,
			     uint32_t index)
{
	const struct rdmareg_ioc_region_create *region = cmd;
	const struct rdmareg_ioc_arena_create *arena = cmd;
	const struct rdmareg_ioc_attach *attach = cmd;
	const struct rdmareg_ioc_batch *batch = cmd;
	const struct rdmareg_ioc_region *items;
	uint64_t bytes = 0;

	if (request == RDMAREG_IOC_REGION_CREATE)
		return whole_pages(region->addr, region->length);
	if (request == RDMAREG_IOC_ARENA_CREATE)
		return whole_pages(arena->addr, arena->length);
	if (request == RDMAREG_IOC_ATTACH)
		return whole_pages(attach->addr, attach->length);
	if (request != RDMAREG_IOC_REGION_CREATE_BATCH)
		return 0;
	items = (const void *)(uintptr_t)batch->elements.ptr;
	for (; index < batch->elements.count; index++)
		if (!(items[index].access & RDMAREG_ACCESS_ON_DEMAND))
			bytes += whole_pages(items[index].addr,
					     items[index].length);
	return bytes;
}

int rr_retry_with_room(int fd, unsigned long request, struct rdmareg_ioc *hdr,
		       struct rdmareg_error *details, int ret)
{
	rr_room_maker maker = atomic_load(&room_maker);
	struct rr_shortage shortage = {};

	while (ret && maker && eviction_helps(request, details->cause)) {
		shortage.details = *details;
		shortage.bytes = bytes_to_pin(request, hdr, details->index);
		if (!maker(&shortage))
			break;
		ret = rr_try(fd, request, hdr, hdr->size, details);
	}
	return ret;
}
