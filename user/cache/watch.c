// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ioctls of /dev/rdmareg-watch. The kernel does all the locking. */
#include <sys/mman.h>
#include <unistd.h>

#include "../lib/abi.h"
#include "watch.h"

int watches_open(struct watches *watches, uint32_t count, uint32_t flags)
{
	struct rdmareg_ioc_watch_table cmd = { .hdr.flags = flags,
					       .slots = count };
	void *table;
	int ret;

	watches->fd = rr_open_watch();
	if (watches->fd < 0)
		return watches->fd;
	ret = rr_ioctl(watches->fd, RDMAREG_IOC_WATCH_TABLE, &cmd.hdr,
		       sizeof(cmd));
	if (ret)
		return ret;

	watches->size = sizeof(*watches->table) + count * sizeof(uint64_t);
	table = mmap(NULL, watches->size, PROT_READ, MAP_SHARED, watches->fd,
		     0);
	if (table == MAP_FAILED)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	watches->table = table;
	return 0;
}

/*
 * A child of fork() does not inherit the table, and may have mapped something
 * else at its address.
 */
void watches_close(struct watches *watches, bool in_owner)
{
	if (in_owner && watches->table)
		munmap((void *)watches->table, watches->size);
	if (watches->fd >= 0)
		close(watches->fd);
}

uint64_t watch_set(const struct watches *watches, uint32_t index,
		   uintptr_t start, uintptr_t end)
{
	struct rdmareg_ioc_watch cmd = {
		.addr = start,
		.length = end - start,
		.slot = index,
	};
	struct rdmareg_error ignored;

	if (rr_try(watches->fd, RDMAREG_IOC_WATCH, &cmd.hdr, sizeof(cmd),
		   &ignored))
		return 0;
	return cmd.out_generation;
}

void watch_clear(const struct watches *watches, uint32_t index)
{
	watch_set(watches, index, 0, 0);
}

/*
 * If recording fails, every watch_check() fails too, so the entry is retired
 * the first time that its watch fires.
 */
bool watch_record(const struct watches *watches, uint32_t index, bool write)
{
	struct rdmareg_ioc_watch_frames cmd = {
		.hdr.flags = write ? RDMAREG_WATCH_RECORD_WRITE : 0,
		.slot = index,
	};
	struct rdmareg_error ignored;

	return rr_try(watches->fd, RDMAREG_IOC_WATCH_RECORD, &cmd.hdr,
		      sizeof(cmd), &ignored) ||
	       (cmd.out_flags & RDMAREG_WATCH_DONTFORK);
}

uint64_t watch_check(const struct watches *watches, uint32_t index)
{
	struct rdmareg_ioc_watch_frames cmd = { .slot = index };
	struct rdmareg_error ignored;

	if (rr_try(watches->fd, RDMAREG_IOC_WATCH_CHECK, &cmd.hdr, sizeof(cmd),
		   &ignored))
		return 0;
	return cmd.out_generation;
}

int watches_take_fired(const struct watches *watches, uint32_t *indexes,
		       uint32_t max)
{
	struct rdmareg_ioc_watch_events cmd = {
		.slots = { (uintptr_t)indexes, max, sizeof(*indexes) },
	};
	int ret = rr_ioctl(watches->fd, RDMAREG_IOC_WATCH_EVENTS, &cmd.hdr,
			   sizeof(cmd));

	return ret ?: (int)cmd.out_count;
}

void watches_query_memlock(const struct watches *watches, uint64_t *limit,
			   uint64_t *pinned)
{
	/* Setting a watch updates both figures. No entry uses watch 0. */
	watch_set(watches, 0, 0, 1);
	watch_clear(watches, 0);
	*limit = watches_last_memlock(watches);
	*pinned = __atomic_load_n(&watches->table->pinned, __ATOMIC_RELAXED);
}
