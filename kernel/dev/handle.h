/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_DEV_HANDLE_H
#define RDMAREG_DEV_HANDLE_H

#include <linux/mutex.h>
#include <linux/xarray.h>

#include "../base/charge.h"
#include "ended-map.h"
#include "ready-list.h"

#define RDMAREG_TYPE_BIT(type) BIT(RDMAREG_TYPE_##type)

/* The handle table of one open. */
struct rdmareg_handles {
	struct xarray xa; /* its lock also guards the handles' fields */
	unsigned int endpoints; /* guarded by the lock of xa */
	struct mutex detach_lock; /* held throughout rdmareg_handles_detach() */
	struct rdmareg_ready_list ready;
	struct rdmareg_ended ended;
};

/* What fdinfo shows of one handle. */
struct rdmareg_usage {
	enum rdmareg_type type; /* 0 if the handle is detached */
	u32 domain; /* 0 if the object has no domain */
	char device[RDMAREG_NAME_MAX];
	u64 pinned;
	u64 charged;
};

/* The operations of one type of object. Only get and put are required. */
struct rdmareg_kind {
	enum rdmareg_type type;

	/* These run under the table's spinlock. Only an endpoint has events. */
	void (*get)(void *object);
	void (*usage)(void *object, struct rdmareg_usage *usage);
	u32 (*events)(void *object);

	/* These may sleep. */
	void (*put)(void *object);
	/* Revokes the object's keys, even if other references remain. */
	int (*revoke)(void *object, struct rdmareg_error *err);
	/*
	 * Runs just before the handle drops its reference. An endpoint must end all
	 * waits on it here, and must not call its notify callback afterwards.
	 */
	void (*close)(void *object);
};

/* A reference to an object, for rdmareg_ref_put(). */
struct rdmareg_ref {
	const struct rdmareg_kind *kind;
	void *object;
};

enum rdmareg_handle_state {
	RDMAREG_HANDLE_RESERVED, /* only the ioctl that creates it can use it */
	RDMAREG_HANDLE_LIVE,
	RDMAREG_HANDLE_DETACHED, /* a device removal has released its object */
};

struct rdmareg_handle {
	struct rdmareg_ref ref;
	struct rdmareg_domain *domain; /* the object holds the reference */
	struct rdmareg_charge charge;
	enum rdmareg_handle_state state;
	u32 id;
	/* In the list of the ioctl that is creating or destroying the handle. */
	struct list_head node;
	struct rdmareg_ready_entry ready; /* for an endpoint */
};

void rdmareg_handles_init(struct rdmareg_handles *table,
			  struct rdmareg_account *account);
void rdmareg_handles_cleanup(struct rdmareg_handles *table);

/*
 * Takes a reference to the object of handle @id. @types is the mask of the types that
 * are allowed, made with RDMAREG_TYPE_BIT().
 */
int rdmareg_handle_get(struct rdmareg_handles *table, u32 id,
		       unsigned int types, struct rdmareg_ref *ref,
		       struct rdmareg_error *err);
/* Takes a reference to the first listener from handle *@id on, if there is one. */
bool rdmareg_handle_next_listener(struct rdmareg_handles *table,
				  unsigned long *id, struct rdmareg_ref *ref);
void rdmareg_ref_put(struct rdmareg_ref *ref);

/* The two steps of creation. Handlers use them through call.h. */
struct rdmareg_handle *rdmareg_handle_reserve(struct rdmareg_handles *table,
					      const struct rdmareg_kind *kind,
					      struct rdmareg_domain *domain,
					      struct rdmareg_error *err);
int rdmareg_handles_commit(struct rdmareg_handles *table,
			   struct list_head *reserved, int ret,
			   struct rdmareg_error *err);

/* None of these three allocates memory. A batch is destroyed whole or not at all. */
int rdmareg_handle_destroy(struct rdmareg_handles *table, u32 id,
			   struct rdmareg_error *err);
int rdmareg_handles_destroy_batch(struct rdmareg_handles *table,
				  const struct rdmareg_ioc_array *ids,
				  enum rdmareg_type type,
				  struct rdmareg_error *err);
void rdmareg_handles_destroy_all(struct rdmareg_handles *table);

/* Revokes and releases every object whose device is being removed. */
void rdmareg_handles_detach(struct rdmareg_handles *table);
/* If the device of handle @id is being removed, waits until the table is detached. */
void rdmareg_handle_wait_detached(struct rdmareg_handles *table, u32 id);

/* As rdmareg_ready_scan(), for the endpoints in @table. */
u32 rdmareg_handles_ready(struct rdmareg_handles *table,
			  struct rdmareg_ioc_event *events, u32 max,
			  bool rotate);
/* Describes the first handle from *@id on, if there is one. */
bool rdmareg_handle_usage(struct rdmareg_handles *table, unsigned long *id,
			  struct rdmareg_usage *usage);

#endif
