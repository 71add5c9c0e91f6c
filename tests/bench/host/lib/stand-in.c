// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Stand-ins for a device and for /dev/rdmareg-watch, so that the real libraries run
 * on a host that has neither. The dynamic linker prefers these definitions to those
 * of libibverbs, librdmareg and libc. They serve only to fill a cache: a hit calls
 * none of them. The watch table is a memfd, in which no watch ever fires.
 */
#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include "../../../../user/lib/abi.h"
#include "../../lib/setup.h"

#undef ibv_reg_mr
#define __unused __attribute__((unused))

/* The table of the cache that was created last. */
static int watch_fd = -1;

int rr_open_watch(void)
{
	watch_fd = memfd_create("watches", MFD_CLOEXEC);
	if (watch_fd < 0)
		err(EXIT_FAILURE, "memfd_create");
	return watch_fd;
}

static void store(off_t offset, uint64_t word)
{
	if (pwrite(watch_fd, &word, sizeof(word), offset) != sizeof(word))
		err(EXIT_FAILURE, "cannot write the watch table");
}

static int watch_ioctl(unsigned long request, void *arg)
{
	const size_t words = offsetof(struct rdmareg_watch_table, words);
	struct rdmareg_ioc_watch_table *table = arg;
	struct rdmareg_ioc_watch *watch = arg;
	const uint64_t generation = 1;

	if (request == RDMAREG_IOC_WATCH_TABLE) {
		store(offsetof(struct rdmareg_watch_table, memlock),
		      UINT64_MAX);
		return ftruncate(watch_fd,
				 words + table->slots * sizeof(generation));
	}
	if (request == RDMAREG_IOC_WATCH) {
		watch->out_generation = generation;
		store(words + watch->slot * sizeof(generation), generation);
	}
	return 0;
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	void *arg;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);
	return fd == watch_fd ? watch_ioctl(request, arg) :
				syscall(SYS_ioctl, fd, request, arg);
}

/* A memfd cannot be polled. */
int epoll_ctl(int epoll_fd, int op, int fd, struct epoll_event *event)
{
	return fd == watch_fd ? 0 :
				syscall(SYS_epoll_ctl, epoll_fd, op, fd, event);
}

struct ibv_device **ibv_get_device_list(int *count __unused)
{
	static struct ibv_device device = { .transport_type =
						    IBV_TRANSPORT_UNKNOWN };
	static struct ibv_device *list[] = { &device, NULL };

	return list;
}

void ibv_free_device_list(struct ibv_device **list __unused)
{
}

const char *ibv_get_device_name(struct ibv_device *device __unused)
{
	return bench_env("RDMAREG_TEST_DEV");
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = bench_calloc(1, sizeof(*context));

	context->device = device;
	return context;
}

int ibv_query_device(struct ibv_context *context __unused,
		     struct ibv_device_attr *attr)
{
	*attr = (struct ibv_device_attr){};
	return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = bench_calloc(1, sizeof(*pd));

	pd->context = context;
	return pd;
}

struct ibv_comp_channel *
ibv_create_comp_channel(struct ibv_context *context __unused)
{
	struct ibv_comp_channel *channel = bench_calloc(1, sizeof(*channel));

	channel->fd = eventfd(0, EFD_CLOEXEC);
	return channel;
}

/* Each MR has a new key, so a key shows whether a get was a hit. */
struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
				uint64_t iova __unused,
				unsigned int access __unused)
{
	struct ibv_mr *mr = bench_calloc(1, sizeof(*mr));
	static uint32_t key;

	key++;
	*mr = (struct ibv_mr){ .pd = pd,
			       .addr = addr,
			       .length = length,
			       .lkey = key,
			       .rkey = key };
	return mr;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
			  int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	free(mr);
	return 0;
}
