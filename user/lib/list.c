// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The rdmareg_list_*() calls. Each repeats a list ioctl until it has all the
 * entries in one array. No state.
 */
#include <limits.h>
#include <stdlib.h>

#include "objects.h"

#define PER_CALL 256

struct listing {
	unsigned long request;
	size_t min_size;
	size_t size;
	char *entries;
	uint32_t domain; /* only for RDMAREG_IOC_LIST_HOLDERS */
};

/* Returns the number of entries. On failure, list->entries is already freed. */
static int fetch(int fd, uint32_t handle, struct listing *list)
{
	struct rdmareg_ioc_list_holders cmd = { .domain = list->domain };
	uint32_t cmd_size = list->request == RDMAREG_IOC_LIST_HOLDERS ?
				    sizeof(cmd) :
				    sizeof(cmd.list);
	size_t count = 0, room = 0;
	int ret;

	ret = rr_check_size(list->size, list->min_size);
	if (ret)
		return ret;

	do {
		if (count == room) {
			char *more = NULL;

			room = room ? 2 * room : PER_CALL;
			if (room <= INT_MAX)
				more = reallocarray(list->entries, room,
						    list->size);
			if (!more) {
				ret = rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
				goto err_free;
			}
			list->entries = more;
		}
		cmd.list = (struct rdmareg_ioc_list){
			.hdr.handle = handle,
			.entries.ptr =
				(uintptr_t)(list->entries + count * list->size),
			.entries.count = PER_CALL,
			.entries.size = list->size,
			.cursor = cmd.list.out_cursor,
		};
		ret = rr_ioctl(fd, list->request, &cmd.list.hdr, cmd_size);
		if (ret)
			goto err_free;
		count += cmd.list.out_count;
	} while (cmd.list.out_count == PER_CALL);
	return (int)count;

err_free:
	free(list->entries);
	return ret;
}

static int open_and_fetch(struct listing *list)
{
	int fd = list->request == RDMAREG_IOC_WATCH_LIST ? rr_open_watch() :
							   rr_open();
	int ret;

	if (fd < 0)
		return fd;
	ret = fetch(fd, 0, list);
	rr_close(fd, 0);
	return ret;
}

int rdmareg_list_devices(struct rdmareg_device_info **devices, size_t size)
{
	/* The first release of this struct ended before its dma member. */
	struct listing list = { .request = RDMAREG_IOC_LIST_DEVICES,
				.min_size = offsetof(struct rdmareg_device_info,
						     dma),
				.size = size };
	int ret = devices ? open_and_fetch(&list) : rr_missing("devices");

	if (ret < 0)
		return rr_cannot("list the devices");
	*devices = (void *)list.entries;
	return ret;
}

int rdmareg_list_gids(struct rdmareg_domain *domain,
		      struct rdmareg_gid_info **gids, size_t size)
{
	struct listing list = { .request = RDMAREG_IOC_LIST_GIDS,
				.min_size = sizeof(**gids),
				.size = size };
	int ret = domain && gids ? fetch(domain->fd, domain->handle, &list) :
				   rr_missing("domain or gids");

	if (ret < 0)
		return rr_cannot("list the GIDs of %s", rr_device(domain));
	*gids = (void *)list.entries;
	return ret;
}

int rdmareg_list_objects(struct rdmareg_entry **entries, size_t size)
{
	struct listing list = { .request = RDMAREG_IOC_LIST_OBJECTS,
				.min_size = sizeof(**entries),
				.size = size };
	int ret = entries ? open_and_fetch(&list) : rr_missing("entries");

	if (ret < 0)
		return rr_cannot("list the objects");
	*entries = (void *)list.entries;
	return ret;
}

int rdmareg_list_listeners(struct rdmareg_listener_info **listeners,
			   size_t size)
{
	struct listing list = { .request = RDMAREG_IOC_LIST_LISTENERS,
				.min_size = sizeof(**listeners),
				.size = size };
	int ret = listeners ? open_and_fetch(&list) : rr_missing("listeners");

	if (ret < 0)
		return rr_cannot("list the listeners");
	*listeners = (void *)list.entries;
	return ret;
}

int rdmareg_list_arenas(struct rdmareg_arena_info **arenas, size_t size)
{
	struct listing list = { .request = RDMAREG_IOC_LIST_ARENAS,
				.min_size = sizeof(**arenas),
				.size = size };
	int ret = arenas ? open_and_fetch(&list) : rr_missing("arenas");

	if (ret < 0)
		return rr_cannot("list the arenas");
	*arenas = (void *)list.entries;
	return ret;
}

int rdmareg_list_holders(uint32_t domain, struct rdmareg_holder **holders,
			 size_t size)
{
	struct listing list = { .request = RDMAREG_IOC_LIST_HOLDERS,
				.min_size = sizeof(**holders),
				.size = size,
				.domain = domain };
	int ret = holders ? open_and_fetch(&list) : rr_missing("holders");

	if (ret < 0)
		return rr_cannot("list the holders in domain %u", domain);
	*holders = (void *)list.entries;
	return ret;
}

int rdmareg_list_watch_tables(struct rdmareg_watch_info **tables, size_t size)
{
	struct listing list = { .request = RDMAREG_IOC_WATCH_LIST,
				.min_size = sizeof(**tables),
				.size = size };
	int ret = tables ? open_and_fetch(&list) : rr_missing("tables");

	if (ret < 0)
		return rr_cannot("list the watch tables");
	*tables = (void *)list.entries;
	return ret;
}
