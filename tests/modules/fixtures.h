/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Clients, domains and memory for cases. All are freed when the case ends. */
#ifndef FIXTURES_H
#define FIXTURES_H

#include <linux/rdmareg.h>
#include <linux/socket.h>

#include "ktest.h"

#define ACCESS_RW                                                   \
	(RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_REMOTE_WRITE | \
	 RDMAREG_ACCESS_REMOTE_READ)
#define ACCESS_ALL (ACCESS_RW | RDMAREG_ACCESS_REMOTE_ATOMIC)
#define RIGHTS(rights) (&(struct rdmareg_region_attr){ .access = (rights) })
#define RW RIGHTS(ACCESS_RW)
#define SPAN_ATTR(...) (&(struct rdmareg_span_attr){ __VA_ARGS__ })

#define WAIT KTEST_PATIENCE_MS
#define HOUR_MS 3600000

/* Asserts the errno and the cause of a failed call that was passed &err. */
#define ASSERT_FAILS(call, errnum, why)                                   \
	do {                                                              \
		__auto_type ret__ = (call);                               \
		assert_failure(t, KTEST_HERE, (long)ret__, DROPPER, &err, \
			       errnum, RDMAREG_CAUSE_##why);              \
	} while (0)
void assert_failure(struct ktest *t, const char *where, long ret,
		    void (*drop)(void *object), struct rdmareg_error *err,
		    int errnum, u32 cause);

/* An unexpected object is freed, or its client could never unregister. */
#define IS_A(type) __same_type(ret__, struct rdmareg_##type *)
#define DROPPER                         \
	(IS_A(domain)  ? drop_domain :  \
	 IS_A(region)  ? drop_region :  \
	 IS_A(arena)   ? drop_arena :   \
	 IS_A(address) ? drop_address : \
	 IS_A(conn)    ? drop_conn :    \
	 IS_A(span)    ? drop_span :    \
			 NULL)
void drop_listener(void *object);
void drop_dgram(void *object);
void drop_domain(void *object);
void drop_region(void *object);
void drop_arena(void *object);
void drop_address(void *object);
void drop_conn(void *object);
void drop_span(void *object);
void drop_attach_point(void *object);

/* For ktest_defer() and ktest_job_start(). */
void put_mr(void *region);
long revoke_job(void *region);

/* A client that counts its callbacks for the device under test. */
struct test_client {
	struct rdmareg_client client;
	struct ib_device *device;
	int adds;
	int removes;
	struct completion removing;
	/* Optional; set them between client_new() and client_register(). */
	int (*on_add)(struct test_client *client);
	void (*on_remove)(struct test_client *client);
	void *context;
};

struct test_client *client_new(struct ktest *t);
struct test_client *client_register(struct ktest *t,
				    struct test_client *client);
struct rdmareg_domain *domain_of(struct ktest *t, struct test_client *client);
/* A domain of a client of its own. */
struct rdmareg_domain *domain_new(struct ktest *t);

/* Each asserts that a constructor worked, and defers the put or destroy. */
#define KEEP(type, call) keep_##type(t, ASSERT_PTR(call))
struct rdmareg_domain *keep_domain(struct ktest *t, void *domain);
struct rdmareg_region *keep_region(struct ktest *t, void *region);
struct rdmareg_arena *keep_arena(struct ktest *t, void *arena);
struct rdmareg_address *keep_address(struct ktest *t, void *address);
struct rdmareg_listener *keep_listener(struct ktest *t, void *listener);
struct rdmareg_conn *keep_conn(struct ktest *t, void *conn);
struct rdmareg_dgram *keep_dgram(struct ktest *t, void *dgram);

/* Memory to register, filled with a pattern. */
struct memory {
	u8 *bytes;
	size_t size;
	struct page **pages; /* not with memory_kmalloc() or memory_vmalloc() */
	void __user *user; /* only with memory_user() */
	struct dma_buf *dmabuf; /* only with memory_dmabuf() of arenas.h */
};

struct memory *memory_kmalloc(struct ktest *t, size_t size);
struct memory *memory_vmalloc(struct ktest *t, size_t size);
/* Runs of 1 << @order contiguous pages; no run follows the one before it. */
struct memory *memory_pages(struct ktest *t, unsigned int runs,
			    unsigned int order);
struct memory *memory_user(struct ktest *t, unsigned int npages);
struct rdmareg_region *region_over(struct ktest *t,
				   struct rdmareg_domain *domain,
				   struct memory *mem, unsigned int access);

/* Each call gives different bytes, in the same sequence on every run. */
void fill_pattern(void *buf, size_t length);
void *copy_of(struct ktest *t, const void *buf, size_t length);

/* The device's own IP address, and that address's RoCE v2 GID. */
struct sockaddr *local_ip(struct ktest *t, int family);
const struct ib_gid_attr *local_gid(struct ktest *t, struct ib_device *device,
				    int family);
struct rdmareg_listener *listener_new(struct ktest *t,
				      const struct rdmareg_listener_attr *attr);

#endif
