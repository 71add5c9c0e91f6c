// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The watch ioctls. */
#include <sys/mman.h>
#include <unistd.h>

#include "cache.h"

int watches_open(struct watches *watches, uint32_t slots, uint32_t flags)
{
	struct rdmareg_ioc_watch_table cmd = { .hdr.flags = flags,
					       .slots = slots };
	void *table;
	int ret;

	watches->fd = rr_open_watch();
	if (watches->fd < 0)
		return watches->fd;
	ret = rr_ioctl(watches->fd, RDMAREG_IOC_WATCH_TABLE, &cmd.hdr,
		       sizeof(cmd));
	if (ret)
		return ret;

	watches->size = sizeof(*watches->table) + slots * sizeof(uint64_t);
	table = mmap(NULL, watches->size, PROT_READ, MAP_SHARED, watches->fd,
		     0);
	if (table == MAP_FAILED)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	watches->table = table;
	return 0;
}

/* An empty range clears the slot. */
bool watch_set(const struct watches *watches, slot_t slot, uintptr_t start,
	       uintptr_t end, uint64_t *generation)
{
	struct rdmareg_ioc_watch cmd = {
		.addr = start,
		.length = end - start,
		.slot = slot,
	};
	struct rdmareg_error ignored;

	if (rr_try(watches->fd, RDMAREG_IOC_WATCH, &cmd.hdr, sizeof(cmd),
		   &ignored))
		return false;
	if (generation)
		*generation = cmd.out_generation;
	return true;
}

/* Without a record, the entry is simply dropped when its watch fires. */
bool watch_record(const struct watches *watches, slot_t slot, bool write)
{
	struct rdmareg_ioc_watch_frames cmd = {
		.hdr.flags = write ? RDMAREG_WATCH_RECORD_WRITE : 0,
		.slot = slot,
	};
	struct rdmareg_error ignored;

	return rr_try(watches->fd, RDMAREG_IOC_WATCH_RECORD, &cmd.hdr,
		      sizeof(cmd), &ignored) ||
	       (cmd.out_flags & RDMAREG_WATCH_DONTFORK);
}

uint64_t watch_check(const struct watches *watches, slot_t slot)
{
	struct rdmareg_ioc_watch_frames cmd = { .slot = slot };
	struct rdmareg_error ignored;

	if (rr_try(watches->fd, RDMAREG_IOC_WATCH_CHECK, &cmd.hdr, sizeof(cmd),
		   &ignored))
		return 0;
	return cmd.out_generation;
}

void watches_memlock(const struct watches *watches, uint64_t *limit,
		     uint64_t *pinned)
{
	/* Setting a watch updates them, and slot 0 belongs to no entry. */
	watch_set(watches, 0, 0, 1, NULL);
	watch_set(watches, 0, 0, 0, NULL);
	*limit = __atomic_load_n(&watches->table->memlock, __ATOMIC_RELAXED);
	*pinned = __atomic_load_n(&watches->table->pinned, __ATOMIC_RELAXED);
}

int watches_take_fired(const struct watches *watches, slot_t *slots,
		       uint32_t room)
{
	struct rdmareg_ioc_watch_events cmd = {
		.slots = { (uintptr_t)slots, room, sizeof(*slots) },
	};

	return rr_ioctl(watches->fd, RDMAREG_IOC_WATCH_EVENTS, &cmd.hdr, sizeof(cmd)) ?:
		       (int)cmd.out_count;
}

/* A child of fork() has no table, and may have something else in its place. */
void watches_close(struct watches *watches, bool mapped)
{
	if (mapped && watches->table)
		munmap((void *)watches->table, watches->size);
	if (watches->fd >= 0)
		close(watches->fd);
}
