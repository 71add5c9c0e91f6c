// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The wrappers of libibverbs. A watch is set before the pages are pinned, so no change
 * can fall between the two. A program that uses neither library is only forwarded.
 */
#include <errno.h>
#include <string.h>

#include <infiniband/verbs.h>

#include "fabric.h"
#include "loader.h"
#include "real-verbs.h"
#include "report.h"
#include "ucx.h"

/* The header makes these two names macros that choose among the functions. */
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define WRITING_ACCESS                                      \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
	 IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND)

/* The arguments of a call, and how to pass them on. */
struct request {
	struct ibv_mr *(*call)(const struct request *request);
	void *real;
	const void *caller;
	struct ibv_pd *pd;
	void *addr;
	size_t length;
	uint64_t iova;
	unsigned int access;
};

struct attempt {
	struct ibv_mr *mr;
	int err;
	struct ticket ticket; /* has no slot if the MR must not be cached */
	bool was_watched;
};

/* libibverbs' own ibv_reg_mr() calls ibv_reg_mr_iova2(), which is ours again. */
static _Thread_local bool registering;

static struct registry *registry_for(const void *caller)
{
	const char *object = loader_name_at(caller);

	/* A provider that is built as a plug-in is named as "libverbs-fi.so". */
	if (loader_name_is(object, "libfabric") || strstr(object, "-fi.so"))
		return fabric_wants_watch() ? &fabric_registry : NULL;
	if (loader_name_is(object, "mca_btl_openib")) {
		warn_once("the cache of Open MPI's btl/openib is not protected; use pml/ucx");
		return NULL;
	}
	/* Another preloaded library may stand between UCX and us, so take all. */
	if (ucx_is_started() || !strncmp(object, "libuct_", strlen("libuct_")))
		return &ucx_registry;
	return NULL;
}

static struct attempt try_once(struct registry *registry,
			       const struct request *request)
{
	uintptr_t start = (uintptr_t)request->addr;
	struct slot *slot = registry_begin(registry, start,
					   start + request->length);
	struct attempt attempt = { .mr = request->call(request),
				   .was_watched = slot };

	attempt.err = errno;
	attempt.ticket = registry_finish(registry, slot, attempt.mr,
					 request->access & WRITING_ACCESS);
	return attempt;
}

/*
 * Registering can itself fire the watch. Pinning breaks copy-on-write, and after
 * ibv_fork_init() libibverbs splits the mapping with MADV_DONTFORK. Deregistering
 * undoes that split, so such a buffer would never be cached. Neither happens again
 * while the first MR exists.
 */
static struct attempt try_twice(struct registry *registry,
				const struct request *request)
{
	struct attempt first = try_once(registry, request), second;

	if (!first.mr || !first.was_watched || first.ticket.slot)
		return first;
	second = try_once(registry, request);
	if (!second.mr)
		return first;
	ibv_dereg_mr(first.mr);
	return second;
}

static struct attempt register_for(struct registry *registry,
				   const struct request *request)
{
	struct attempt attempt = {};

	if (registry == &fabric_registry)
		registry_drain(registry);
	if (registry == &fabric_registry ||
	    (registry && ucx_may_cache(request->caller)))
		return try_twice(registry, request);
	attempt.mr = request->call(request);
	attempt.err = errno;
	return attempt;
}

static struct ibv_mr *register_memory(const struct request *request)
{
	uintptr_t start = (uintptr_t)request->addr,
		  end = start + request->length;
	struct registry *registry;
	struct attempt attempt;

	if (!request->real) {
		errno = ENOSYS;
		return NULL;
	}
	/* An on-demand MR follows the page tables, and so is never stale. */
	if (registering || end <= start ||
	    (request->access & IBV_ACCESS_ON_DEMAND))
		return request->call(request);

	registry = registry_for(request->caller);
	registering = true;
	attempt = register_for(registry, request);
	registering = false;
	if (attempt.mr && registry == &fabric_registry)
		fabric_registered(start, end, attempt.ticket);
	/*
	 * UCX has put the entry in its cache before registering. Invalidating it
	 * now lets this one operation use it, and no later one.
	 */
	if (attempt.mr && registry == &ucx_registry && !attempt.ticket.slot)
		registry->invalidate(start, end);
	errno = attempt.err;
	return attempt.mr;
}

static struct ibv_mr *call_reg_mr(const struct request *r)
{
	typeof(ibv_reg_mr) *real = r->real;

	return real(r->pd, r->addr, r->length, (int)r->access);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
			  int access)
{
	struct request request = { call_reg_mr, real_verb(REG_MR, CALLER),
				   CALLER,	pd,
				   addr,	length,
				   0,		access };

	return register_memory(&request);
}

static struct ibv_mr *call_reg_mr_iova(const struct request *r)
{
	typeof(ibv_reg_mr_iova) *real = r->real;

	return real(r->pd, r->addr, r->length, r->iova, (int)r->access);
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length,
			       uint64_t iova, int access)
{
	struct request request = { call_reg_mr_iova,
				   real_verb(REG_MR_IOVA, CALLER),
				   CALLER,
				   pd,
				   addr,
				   length,
				   iova,
				   access };

	return register_memory(&request);
}

static struct ibv_mr *call_reg_mr_iova2(const struct request *r)
{
	typeof(ibv_reg_mr_iova2) *real = r->real;

	return real(r->pd, r->addr, r->length, r->iova, r->access);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
				uint64_t iova, unsigned int access)
{
	struct request request = { call_reg_mr_iova2,
				   real_verb(REG_MR_IOVA2, CALLER),
				   CALLER,
				   pd,
				   addr,
				   length,
				   iova,
				   access };

	return register_memory(&request);
}

/* The watch ends first, since its record of the pages needs them to be pinned. */
int ibv_dereg_mr(struct ibv_mr *mr)
{
	typeof(ibv_dereg_mr) *real = real_verb(DEREG_MR, CALLER);
	uintptr_t start = (uintptr_t)mr->addr, end = start + mr->length;

	registry_forget(&ucx_registry, mr, start, end);
	registry_forget(&fabric_registry, mr, start, end);
	return real ? real(mr) : ENOSYS;
}
