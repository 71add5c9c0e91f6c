// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The handle table of one open. Its xarray's lock guards each handle's state.
 *
 * A removal marks the device's binding before it walks the tables. A handle is
 * therefore either live when the walk passes, or sees the mark and is undone.
 */
#include <linux/slab.h>

#include "../base/domain.h"
#include "dev.h"

#define RDMAREG_MAX_HANDLES SZ_1M

static_assert(RDMAREG_MAX_HANDLES / BITS_PER_BYTE < RDMAREG_ENDED_SIZE);

/* Marks the handles of endpoints. */
#define RDMAREG_ENDPOINT_MARK XA_MARK_1

enum rdmareg_handle_state {
	RDMAREG_HANDLE_RESERVED, /* only its constructor knows of it */
	RDMAREG_HANDLE_LIVE,
	RDMAREG_HANDLE_UNPLUGGED, /* its object went with the device */
} __packed;

struct rdmareg_handle {
	struct rdmareg_ref ref;
	struct rdmareg_domain *domain; /* held through the object */
	struct rdmareg_charge charge;
	enum rdmareg_handle_state state;
	bool gathered; /* only ever set while the lock is held */
	u32 id;
	struct rdmareg_handle *next; /* of those that one call makes or ends */
	struct rdmareg_readiness readiness; /* of an endpoint */
};

static bool rdmareg_is_endpoint(const struct rdmareg_kind *kind)
{
	return kind->close;
}

static bool rdmareg_handle_removed(const struct rdmareg_handle *handle)
{
	return handle->state == RDMAREG_HANDLE_UNPLUGGED ||
	       (handle->domain && rdmareg_domain_removed(handle->domain));
}

void rdmareg_ref_put(struct rdmareg_ref *ref)
{
	if (ref->object)
		ref->kind->put(ref->object);
	ref->object = NULL;
}

static void rdmareg_handle_revoke(struct rdmareg_handle *handle)
{
	if (handle->ref.object && handle->ref.kind->revoke)
		handle->ref.kind->revoke(handle->ref.object, NULL);
}

/* Gives up all that a handle owns. Nobody else may be able to reach that. */
static void rdmareg_handle_empty(struct rdmareg_handle *handle)
{
	struct rdmareg_ref *ref = &handle->ref;

	/* Before the put, after which the device may be gone. */
	rdmareg_uncharge(&handle->charge);
	if (ref->object && ref->kind->close)
		ref->kind->close(ref->object);
	if (ref->object && ref->kind->disown)
		ref->kind->disown(ref->object);
	rdmareg_ref_put(ref);
}

static void rdmareg_handle_free(struct rdmareg_handle *handle)
{
	rdmareg_handle_empty(handle);
	if (rdmareg_is_endpoint(handle->ref.kind))
		rdmareg_readiness_remove(&handle->readiness);
	kfree(handle);
}

static void rdmareg_handle_unlink(struct rdmareg_file *file,
				  struct rdmareg_handle *handle)
{
	lockdep_assert_held(&file->handles.xa_lock);
	__xa_erase(&file->handles, handle->id);
	file->endpoints -= rdmareg_is_endpoint(handle->ref.kind);
}

static struct rdmareg_handle *rdmareg_handle_find(struct rdmareg_file *file,
						  u32 id)
{
	struct rdmareg_handle *handle = xa_load(&file->handles, id);

	lockdep_assert_held(&file->handles.xa_lock);
	if (handle && handle->state == RDMAREG_HANDLE_RESERVED)
		return NULL;
	return handle;
}

int rdmareg_handle_get(struct rdmareg_file *file, u32 id, unsigned int types,
		       struct rdmareg_ref *ref, struct rdmareg_error *err)
{
	enum rdmareg_cause cause = RDMAREG_CAUSE_NONE;
	struct rdmareg_handle *handle;

	xa_lock(&file->handles);
	handle = rdmareg_handle_find(file, id);
	if (!handle) {
		cause = RDMAREG_CAUSE_STALE_HANDLE;
	} else if (!(types & BIT(handle->ref.kind->type))) {
		cause = RDMAREG_CAUSE_WRONG_TYPE;
	} else if (rdmareg_handle_removed(handle)) {
		cause = RDMAREG_CAUSE_DEVICE_REMOVED;
	} else {
		*ref = handle->ref;
		ref->kind->get(ref->object);
	}
	xa_unlock(&file->handles);
	return cause ? rdmareg_fail_value(err, cause, id) : 0;
}

static int rdmareg_handle_link(struct rdmareg_file *file,
			       struct rdmareg_handle *handle,
			       struct rdmareg_error *err)
{
	bool endpoint = rdmareg_is_endpoint(handle->ref.kind);
	u32 limit = RDMAREG_MAX_HANDLES;
	int ret;

	xa_lock(&file->handles);
	ret = __xa_alloc(&file->handles, &handle->id, handle,
			 XA_LIMIT(1, limit), GFP_KERNEL);
	if (!ret && endpoint) {
		__xa_set_mark(&file->handles, handle->id,
			      RDMAREG_ENDPOINT_MARK);
		if (++file->endpoints > RDMAREG_MAX_ENDPOINTS) {
			rdmareg_handle_unlink(file, handle);
			limit = RDMAREG_MAX_ENDPOINTS;
			ret = -EBUSY;
		}
	}
	xa_unlock(&file->handles);

	if (ret == -EBUSY)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_HANDLE_LIMIT,
					  limit, limit);
	return ret ? rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY) : 0;
}

int rdmareg_handle_reserve(struct rdmareg_call *call,
			   const struct rdmareg_kind *kind,
			   struct rdmareg_domain *domain, u32 *id)
{
	struct rdmareg_handle *handle;
	int ret;

	handle = kzalloc(sizeof(*handle), GFP_KERNEL_ACCOUNT);
	if (!handle)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_NO_MEMORY);
	handle->ref.kind = kind;
	handle->domain = domain;
	handle->readiness.file = call->file;
	INIT_LIST_HEAD(&handle->readiness.node);

	ret = rdmareg_handle_link(call->file, handle, &call->err);
	if (ret) {
		kfree(handle);
		return ret;
	}
	handle->next = call->created;
	call->created = handle;
	*id = handle->id;
	rdmareg_ended_clear(call->file, handle->id);
	return 0;
}

int rdmareg_handle_charge(struct rdmareg_call *call, size_t bytes)
{
	struct rdmareg_handle *handle = call->created;

	if (handle->domain)
		return rdmareg_domain_charge(handle->domain, &handle->charge,
					     bytes, &call->err);
	return rdmareg_charge_memory(&handle->charge, call->file->account,
				     bytes, &call->err);
}

int rdmareg_handle_fill(struct rdmareg_call *call, void *object)
{
	if (IS_ERR(object))
		return PTR_ERR(object);
	call->created->ref.object = object;
	return 0;
}

static void rdmareg_handle_free_chain(struct rdmareg_handle *handle)
{
	while (handle) {
		struct rdmareg_handle *next = handle->next;

		rdmareg_handle_free(handle);
		handle = next;
		cond_resched();
	}
}

/* Publishes the call's handles if @ret is 0, and else undoes them. */
int rdmareg_handle_commit(struct rdmareg_call *call, int ret)
{
	struct rdmareg_handle *handle = call->created;
	struct rdmareg_file *file = call->file;
	bool endpoint = rdmareg_is_endpoint(handle->ref.kind);

	xa_lock(&file->handles);
	if (!ret && rdmareg_handle_removed(handle))
		ret = rdmareg_fail(&call->err, RDMAREG_CAUSE_DEVICE_REMOVED);
	for (; handle; handle = handle->next) {
		if (ret)
			rdmareg_handle_unlink(file, handle);
		else
			handle->state = RDMAREG_HANDLE_LIVE;
	}
	/* Poll passed over an endpoint when its first events came. */
	if (!ret && endpoint)
		rdmareg_readiness_notify(&call->created->readiness);
	xa_unlock(&file->handles);

	if (ret)
		rdmareg_handle_free_chain(call->created);
	return ret;
}

/* If no handle was still @live, a walk has begun and need not be repeated. */
static void rdmareg_handles_await_unplug(struct rdmareg_file *file, bool live)
{
	if (live) {
		rdmareg_handles_unplug(file);
	} else {
		mutex_lock(&file->unplug_lock);
		mutex_unlock(&file->unplug_lock);
	}
}

/*
 * Whoever learns of a removal may free memory next, and the removal's own walk
 * may not have come here yet.
 */
void rdmareg_handle_settle(struct rdmareg_file *file, u32 id)
{
	struct rdmareg_handle *handle;
	bool removed, live;

	xa_lock(&file->handles);
	handle = rdmareg_handle_find(file, id);
	removed = handle && rdmareg_handle_removed(handle);
	live = removed && handle->state == RDMAREG_HANDLE_LIVE;
	xa_unlock(&file->handles);

	if (removed)
		rdmareg_handles_await_unplug(file, live);
}

int rdmareg_handle_destroy(struct rdmareg_file *file, u32 id,
			   struct rdmareg_error *err)
{
	struct rdmareg_handle *handle;
	bool removed;

	xa_lock(&file->handles);
	handle = rdmareg_handle_find(file, id);
	removed = handle && rdmareg_handle_removed(handle);
	if (unlikely(removed)) {
		xa_unlock(&file->handles);
		rdmareg_handle_settle(file, id);
		xa_lock(&file->handles);
		handle = rdmareg_handle_find(file, id);
	}
	if (handle)
		rdmareg_handle_unlink(file, handle);
	xa_unlock(&file->handles);
	if (!handle)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_STALE_HANDLE, id);

	rdmareg_handle_free(handle);
	return 0;
}

/* Returns these handles as a chain. Marking them shows a repeat at once. */
static struct rdmareg_handle *rdmareg_handles_gather(struct rdmareg_file *file,
						     const u32 *ids, u32 count,
						     enum rdmareg_type type,
						     struct rdmareg_error *err)
{
	struct rdmareg_handle *chain = NULL, *handle;
	enum rdmareg_cause cause = RDMAREG_CAUSE_NONE;
	u32 i;

	for (i = 0; i < count && !cause; i++) {
		handle = rdmareg_handle_find(file, ids[i]);
		if (!handle) {
			cause = RDMAREG_CAUSE_STALE_HANDLE;
		} else if (handle->ref.kind->type != type) {
			cause = RDMAREG_CAUSE_WRONG_TYPE;
		} else if (handle->gathered) {
			cause = RDMAREG_CAUSE_REPEATED;
		} else {
			handle->gathered = true;
			handle->next = chain;
			chain = handle;
		}
	}
	for (handle = chain; handle; handle = handle->next)
		handle->gathered = false;
	if (!cause)
		return chain;
	chain = ERR_PTR(rdmareg_fail_value(err, cause, ids[i - 1]));
	err->index = i - 1;
	return chain;
}

int rdmareg_handles_destroy_many(struct rdmareg_file *file, const u32 *ids,
				 u32 count, enum rdmareg_type type,
				 struct rdmareg_error *err)
{
	struct rdmareg_handle *chain, *handle;
	bool removed = false, live = false;

	xa_lock(&file->handles);
	chain = rdmareg_handles_gather(file, ids, count, type, err);
	for (handle = chain; !IS_ERR_OR_NULL(handle); handle = handle->next) {
		if (rdmareg_handle_removed(handle)) {
			removed = true;
			live |= handle->state == RDMAREG_HANDLE_LIVE;
		}
		rdmareg_handle_unlink(file, handle);
	}
	xa_unlock(&file->handles);
	if (IS_ERR(chain))
		return PTR_ERR(chain);

	/* As rdmareg_handle_settle() does, for handles that the walk now misses. */
	if (removed) {
		for (handle = chain; handle; handle = handle->next)
			if (rdmareg_handle_removed(handle))
				rdmareg_handle_revoke(handle);
		rdmareg_handles_await_unplug(file, live);
	}
	rdmareg_handle_free_chain(chain);
	return 0;
}

/* Takes what the handle at @id owns, if its device is going. */
static bool rdmareg_handle_take(struct rdmareg_file *file, unsigned long id,
				struct rdmareg_handle *taken)
{
	struct rdmareg_handle *handle;
	bool found;

	xa_lock(&file->handles);
	handle = rdmareg_handle_find(file, id);
	found = handle && handle->domain &&
		rdmareg_domain_removed(handle->domain);
	if (found) {
		rdmareg_ended_mark_removed(file, id);
		*taken = *handle;
		handle->state = RDMAREG_HANDLE_UNPLUGGED;
		handle->ref.object = NULL;
		handle->domain = NULL;
		handle->charge = (struct rdmareg_charge){};
	}
	xa_unlock(&file->handles);
	return found;
}

void rdmareg_handles_unplug(struct rdmareg_file *file)
{
	struct rdmareg_handle *handle, taken;
	unsigned long id;

	mutex_lock(&file->unplug_lock);
	/* Orders the binding's mark against commits that the walk would miss. */
	xa_lock(&file->handles);
	xa_unlock(&file->handles);
	/* Ending a conn flushes registrations that a revocation would wait for. */
	xa_for_each_marked(&file->handles, id, handle, RDMAREG_ENDPOINT_MARK)
		if (rdmareg_handle_take(file, id, &taken))
			rdmareg_handle_empty(&taken);
	xa_for_each(&file->handles, id, handle) {
		if (rdmareg_handle_take(file, id, &taken)) {
			rdmareg_handle_revoke(&taken);
			rdmareg_handle_empty(&taken);
		}
		cond_resched();
	}
	mutex_unlock(&file->unplug_lock);
	rdmareg_file_notify(file);
}

void rdmareg_handles_destroy(struct rdmareg_file *file)
{
	struct rdmareg_handle *handle;
	unsigned long id;

	/* Endpoints first, so that no operation keeps a region past the close. */
	xa_for_each_marked(&file->handles, id, handle, RDMAREG_ENDPOINT_MARK)
		rdmareg_handle_destroy(file, id, NULL);
	xa_for_each(&file->handles, id, handle) {
		rdmareg_handle_destroy(file, id, NULL);
		cond_resched();
	}
	xa_destroy(&file->handles);
}

struct rdmareg_notify rdmareg_handle_notify(struct rdmareg_call *call)
{
	return (struct rdmareg_notify){
		.fn = rdmareg_readiness_notify,
		.context = &call->created->readiness,
	};
}

struct rdmareg_ioc_event
rdmareg_handle_event(const struct rdmareg_readiness *readiness)
{
	const struct rdmareg_handle *handle =
		container_of(readiness, struct rdmareg_handle, readiness);
	struct rdmareg_ioc_event event = { .handle = handle->id };

	/* A handle that is being destroyed has left the table. */
	if (rdmareg_handle_find(readiness->file, handle->id) != handle)
		return event;
	if (handle->state == RDMAREG_HANDLE_UNPLUGGED)
		event.events = RDMAREG_EVENT_ENDED;
	else
		event.events = handle->ref.kind->events(handle->ref.object);
	return event;
}

bool rdmareg_handle_usage(struct rdmareg_file *file, unsigned long *id,
			  struct rdmareg_usage *usage)
{
	struct rdmareg_handle *handle;

	memset(usage, 0, sizeof(*usage));
	xa_lock(&file->handles);
	handle = xa_find(&file->handles, id, ULONG_MAX, XA_PRESENT);
	while (handle && handle->state == RDMAREG_HANDLE_RESERVED)
		handle = xa_find_after(&file->handles, id, ULONG_MAX,
				       XA_PRESENT);
	if (handle && handle->state == RDMAREG_HANDLE_LIVE) {
		const struct rdmareg_kind *kind = handle->ref.kind;

		usage->type = kind->type;
		usage->charged = handle->charge.bytes;
		if (handle->domain) {
			usage->domain = handle->domain->id;
			strscpy(usage->device, handle->domain->device->name,
				sizeof(usage->device));
		}
		if (kind->usage)
			kind->usage(handle->ref.object, usage);
	}
	xa_unlock(&file->handles);
	return handle;
}
