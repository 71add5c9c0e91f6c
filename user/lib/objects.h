/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The library's objects. A handle is the number by which ioctls name an object.
 * It is valid only on the file descriptor that created it.
 */
#ifndef RDMAREG_LIB_OBJECTS_H
#define RDMAREG_LIB_OBJECTS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "abi.h"
#include "attr.h"

#pragma GCC visibility push(hidden)

/* These rights require local-write, which a window gets implicitly. */
#define RR_ACCESS_PEER_WRITES \
	(RDMAREG_ACCESS_REMOTE_WRITE | RDMAREG_ACCESS_REMOTE_ATOMIC)

#define RR_BUCKETS 256

struct rdmareg_domain {
	atomic_uint refs;
	int fd;
	uint32_t handle;
	struct rr_text device; /* the device's name, escaped for messages */
	pthread_mutex_t endpoints_lock;
	LIST_HEAD(, rr_endpoint) endpoints[RR_BUCKETS]; /* hashed by handle */
};

struct rdmareg_region {
	atomic_uint refs;
	uint32_t handle;
	struct rdmareg_domain *domain;
	void *addr;
	size_t length;
	uint64_t iova;
	uint32_t lkey;
	uint32_t rkey;
	uint32_t access;
	void (*release)(void *context);
	void *context;
	/* Set only for a window, which holds a reference to its parent. */
	struct rdmareg_region *parent;
};

/* The descriptor that a process's arenas share. arena.c explains its lifetime. */
struct rr_arena_file {
	unsigned int refs;
	int fd;
};

struct rdmareg_arena {
	atomic_uint refs;
	uint32_t handle;
	struct rr_arena_file *file;
	char *addr; /* NULL for a dma-buf */
	uint64_t length;
};

struct rdmareg_address {
	atomic_uint refs;
	uint32_t handle;
	struct rdmareg_domain *domain;
};

struct rdmareg_listener {
	int fd;
	uint32_t handle;
};

/* What a conn and a dgram share. queue.c explains the locking. */
struct rr_endpoint {
	struct rdmareg_domain *domain;
	uint32_t handle;
	bool is_dgram;
	void *context;

	LIST_ENTRY(rr_endpoint) link; /* under the domain's endpoints_lock */

	/* guards the members below; never held across a wait */
	pthread_mutex_t lock;
	LIST_HEAD(, rr_pending) pending;
	unsigned int nr_pending;
	unsigned int nr_reapers;
	bool blocking; /* a blocking operation is in flight */
	bool serial_locked;

	TAILQ_HEAD(, rr_waiter) waiters; /* for the serial lock */
};

struct rdmareg_conn {
	struct rr_endpoint ep;
};

struct rdmareg_dgram {
	struct rr_endpoint ep;
};

static inline void rr_ref(atomic_uint *refs)
{
	atomic_fetch_add_explicit(refs, 1, memory_order_relaxed);
}

/* Returns true if the caller dropped the last reference. */
static inline bool rr_unref(atomic_uint *refs)
{
	return atomic_fetch_sub_explicit(refs, 1, memory_order_acq_rel) == 1;
}

/* Memory in a dma-buf has no address, at any offset. */
static inline void *rr_addr_at(void *addr, uint64_t offset)
{
	return addr ? (char *)addr + offset : NULL;
}

/* The device's name, for an error message. */
static inline const char *rr_device(const struct rdmareg_domain *domain)
{
	return domain ? domain->device.s : "a device";
}

/*
 * Allocates an object of @object_size bytes, then makes the ioctl that creates its
 * handle in @domain. Returns the uninitialised object, or NULL with the cause set.
 */
void *rr_domain_create_object(struct rdmareg_domain *domain, size_t object_size,
			      unsigned long request, struct rdmareg_ioc *hdr,
			      uint32_t size);

/* Initialises @region from a successful ioctl's results, with one reference. */
void rr_region_init(struct rdmareg_region *region,
		    struct rdmareg_domain *domain,
		    const struct rdmareg_region_attr *attr,
		    const struct rdmareg_ioc_region *made);
/* Copies and checks a caller's attributes. */
int rr_region_attr(struct rdmareg_region_attr *copy,
		   const struct rdmareg_region_attr *attr,
		   const struct rdmareg_domain *domain);
/*
 * Frees a region that has no reference left. @destroyed says that its handle is
 * already destroyed. With @report, a failure becomes the thread's last error.
 */
int rr_region_end(struct rdmareg_region *region, bool destroyed, bool report);
/* Records the message "cannot @verb the region ...". @region may be NULL. */
int rr_region_cannot(const char *verb, const struct rdmareg_region *region);
/*
 * As rdmareg_region_put(), but a failure leaves the thread's last error alone.
 */
void rr_region_drop(struct rdmareg_region *region);

#pragma GCC visibility pop

#endif
