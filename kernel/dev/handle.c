// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The handle table of one open file. A handle is the number by which a process names
 * an object. The xarray's lock guards the state of each handle.
 *
 * A handle owns one reference to its object, and an ioctl takes another while it runs.
 * So destroying a handle never waits for an ioctl: it closes the object, which ends
 * any wait on the object, and drops the handle's reference.
 *
 * When a device is removed, its handles are "detached": each releases its object, and
 * stays in the table until the process destroys it. The removal sets binding->removed
 * before it walks the table. So a new handle either is live when the walk reaches it,
 * or sees that flag in rdmareg_handles_commit() and is destroyed there.
 */
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "../base/domain.h"
#include "handle.h"
#include "../../common/ioctl-format.h"

#define RDMAREG_MAX_HANDLES SZ_1M
#define RDMAREG_ENDPOINT_MARK XA_MARK_1

static_assert(RDMAREG_MAX_HANDLES / BITS_PER_BYTE < RDMAREG_ENDED_SIZE);

void rdmareg_handles_init(struct rdmareg_handles *table,
			  struct rdmareg_account *account)
{
	xa_init_flags(&table->xa, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	mutex_init(&table->detach_lock);
	spin_lock_init(&table->ready.lock);
	INIT_LIST_HEAD(&table->ready.entries);
	init_waitqueue_head(&table->ready.wait);
	table->ended.account = account;
}

void rdmareg_handles_cleanup(struct rdmareg_handles *table)
{
	rdmareg_ended_destroy(&table->ended);
	mutex_destroy(&table->detach_lock);
}

static bool rdmareg_is_endpoint(const struct rdmareg_kind *kind)
{
	return kind->events;
}

static bool rdmareg_handle_removed(const struct rdmareg_handle *handle)
{
	return handle->state == RDMAREG_HANDLE_DETACHED ||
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

/* Releases the charge and the object of a handle that no other thread can reach. */
static void rdmareg_handle_release(struct rdmareg_handle *handle)
{
	struct rdmareg_ref *ref = &handle->ref;

	/* Uncharge first: the charge names the device, which the put may free. */
	rdmareg_uncharge(&handle->charge);
	if (ref->object && ref->kind->close)
		ref->kind->close(ref->object);
	rdmareg_ref_put(ref);
}

static void rdmareg_handle_free(struct rdmareg_handle *handle)
{
	rdmareg_handle_release(handle);
	if (rdmareg_is_endpoint(handle->ref.kind))
		rdmareg_ready_remove(&handle->ready);
	kfree(handle);
}

static void rdmareg_handle_unlink(struct rdmareg_handles *table,
				  struct rdmareg_handle *handle)
{
	lockdep_assert_held(&table->xa.xa_lock);
	__xa_erase(&table->xa, handle->id);
	table->endpoints -= rdmareg_is_endpoint(handle->ref.kind);
}

static struct rdmareg_handle *rdmareg_handle_find(struct rdmareg_handles *table,
						  u32 id)
{
	struct rdmareg_handle *handle = xa_load(&table->xa, id);

	lockdep_assert_held(&table->xa.xa_lock);
	if (handle && handle->state == RDMAREG_HANDLE_RESERVED)
		return NULL;
	return handle;
}

int rdmareg_handle_get(struct rdmareg_handles *table, u32 id,
		       unsigned int types, struct rdmareg_ref *ref,
		       struct rdmareg_error *err)
{
	enum rdmareg_cause cause = RDMAREG_CAUSE_NONE;
	struct rdmareg_handle *handle;

	xa_lock(&table->xa);
	handle = rdmareg_handle_find(table, id);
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
	xa_unlock(&table->xa);
	return cause ? rdmareg_fail_value(err, cause, id) : 0;
}

bool rdmareg_handle_next_listener(struct rdmareg_handles *table,
				  unsigned long *id, struct rdmareg_ref *ref)
{
	struct rdmareg_handle *handle;

	xa_lock(&table->xa);
	handle = xa_find(&table->xa, id, ULONG_MAX, RDMAREG_ENDPOINT_MARK);
	while (handle && (handle->state != RDMAREG_HANDLE_LIVE ||
			  handle->ref.kind->type != RDMAREG_TYPE_LISTENER))
		handle = xa_find_after(&table->xa, id, ULONG_MAX,
				       RDMAREG_ENDPOINT_MARK);
	if (handle) {
		*ref = handle->ref;
		ref->kind->get(ref->object);
	}
	xa_unlock(&table->xa);
	return handle;
}

static int rdmareg_handle_link(struct rdmareg_handles *table,
			       struct rdmareg_handle *handle,
			       struct rdmareg_error *err)
{
	bool endpoint = rdmareg_is_endpoint(handle->ref.kind);
	u32 limit = RDMAREG_MAX_HANDLES;
	int ret;

	xa_lock(&table->xa);
	ret = __xa_alloc(&table->xa, &handle->id, handle, XA_LIMIT(1, limit),
			 GFP_KERNEL);
	if (!ret && endpoint) {
		__xa_set_mark(&table->xa, handle->id, RDMAREG_ENDPOINT_MARK);
		if (++table->endpoints > RDMAREG_MAX_ENDPOINTS) {
			rdmareg_handle_unlink(table, handle);
			limit = RDMAREG_MAX_ENDPOINTS;
			ret = -EBUSY;
		}
	}
	xa_unlock(&table->xa);

	if (ret == -EBUSY)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_HANDLE_LIMIT,
					  limit, limit);
	return ret ? rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY) : 0;
}

struct rdmareg_handle *rdmareg_handle_reserve(struct rdmareg_handles *table,
					      const struct rdmareg_kind *kind,
					      struct rdmareg_domain *domain,
					      struct rdmareg_error *err)
{
	struct rdmareg_handle *handle;
	int ret;

	handle = kzalloc(sizeof(*handle), GFP_KERNEL_ACCOUNT);
	if (!handle)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	handle->ref.kind = kind;
	handle->domain = domain;
	handle->ready.list = &table->ready;
	INIT_LIST_HEAD(&handle->ready.node);

	ret = rdmareg_handle_link(table, handle, err);
	if (ret) {
		kfree(handle);
		return ERR_PTR(ret);
	}
	handle->ready.handle = handle->id;
	rdmareg_ended_clear(&table->ended, handle->id);
	return handle;
}

static void rdmareg_handle_free_list(struct list_head *list)
{
	struct rdmareg_handle *handle, *next;

	list_for_each_entry_safe(handle, next, list, node) {
		rdmareg_handle_free(handle);
		cond_resched();
	}
}

/* Makes the @reserved handles live if @ret is 0, and otherwise destroys them. */
int rdmareg_handles_commit(struct rdmareg_handles *table,
			   struct list_head *reserved, int ret,
			   struct rdmareg_error *err)
{
	struct rdmareg_handle *handle, *next;

	xa_lock(&table->xa);
	handle = list_first_entry(reserved, struct rdmareg_handle, node);
	if (!ret && rdmareg_handle_removed(handle))
		ret = rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_REMOVED);
	list_for_each_entry_safe(handle, next, reserved, node) {
		if (ret) {
			rdmareg_handle_unlink(table, handle);
			continue;
		}
		list_del_init(&handle->node);
		handle->state = RDMAREG_HANDLE_LIVE;
		/*
		 * poll() dropped any event that came while the handle was reserved, so
		 * have it look again.
		 */
		if (rdmareg_is_endpoint(handle->ref.kind))
			rdmareg_ready_add(&handle->ready);
	}
	xa_unlock(&table->xa);

	rdmareg_handle_free_list(reserved);
	return ret;
}

/*
 * A process that learns of a removal may free its memory next, so its keys must be
 * revoked first. If a handle of the removed device was still @live, the removal may not
 * have reached this table, so detach the table here. Otherwise another thread has begun
 * to detach it, and it is enough to wait for that thread.
 */
static void rdmareg_handles_wait_detached(struct rdmareg_handles *table,
					  bool live)
{
	if (live) {
		rdmareg_handles_detach(table);
	} else {
		mutex_lock(&table->detach_lock);
		mutex_unlock(&table->detach_lock);
	}
}

void rdmareg_handle_wait_detached(struct rdmareg_handles *table, u32 id)
{
	struct rdmareg_handle *handle;
	bool removed, live;

	xa_lock(&table->xa);
	handle = rdmareg_handle_find(table, id);
	removed = handle && rdmareg_handle_removed(handle);
	live = removed && handle->state == RDMAREG_HANDLE_LIVE;
	xa_unlock(&table->xa);

	if (removed)
		rdmareg_handles_wait_detached(table, live);
}

int rdmareg_handle_destroy(struct rdmareg_handles *table, u32 id,
			   struct rdmareg_error *err)
{
	struct rdmareg_handle *handle;

	xa_lock(&table->xa);
	handle = rdmareg_handle_find(table, id);
	if (handle && rdmareg_handle_removed(handle)) {
		xa_unlock(&table->xa);
		rdmareg_handle_wait_detached(table, id);
		xa_lock(&table->xa);
		handle = rdmareg_handle_find(table, id);
	}
	if (handle)
		rdmareg_handle_unlink(table, handle);
	xa_unlock(&table->xa);
	if (!handle)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_STALE_HANDLE, id);

	rdmareg_handle_free(handle);
	return 0;
}

/*
 * Links the handles that the user's array names into @batch. The array is read under
 * the table's lock, so this returns -EAGAIN if a read would have to fault.
 */
static int rdmareg_batch_collect(struct rdmareg_handles *table,
				 const struct rdmareg_ioc_array *ids,
				 enum rdmareg_type type,
				 struct list_head *batch,
				 struct rdmareg_error *err)
{
	struct rdmareg_handle *handle;
	enum rdmareg_cause cause;
	u32 i, id;
	int ret;

	for (i = 0; i < ids->count; i++) {
		void __user *from = u64_to_user_ptr(rdmareg_array_addr(ids, i));

		/* copy_from_user_nofault() would refuse a tagged pointer on arm64. */
		pagefault_disable();
		ret = copy_from_user(&id, from, sizeof(id));
		pagefault_enable();
		if (ret)
			return -EAGAIN;
		handle = rdmareg_handle_find(table, id);
		if (!handle) {
			cause = RDMAREG_CAUSE_STALE_HANDLE;
		} else if (handle->ref.kind->type != type) {
			cause = RDMAREG_CAUSE_WRONG_TYPE;
		} else if (!list_empty(&handle->node)) {
			cause = RDMAREG_CAUSE_REPEATED;
		} else {
			list_add(&handle->node, batch);
			continue;
		}
		ret = rdmareg_fail_value(err, cause, id);
		err->index = i;
		return ret;
	}
	return 0;
}

static int rdmareg_batch_try_destroy(struct rdmareg_handles *table,
				     const struct rdmareg_ioc_array *ids,
				     enum rdmareg_type type,
				     struct rdmareg_error *err)
{
	struct rdmareg_handle *handle, *next;
	bool removed = false, live = false;
	LIST_HEAD(batch);
	int ret;

	xa_lock(&table->xa);
	ret = rdmareg_batch_collect(table, ids, type, &batch, err);
	list_for_each_entry_safe(handle, next, &batch, node) {
		if (ret) {
			list_del_init(&handle->node);
			continue;
		}
		if (rdmareg_handle_removed(handle)) {
			removed = true;
			live |= handle->state == RDMAREG_HANDLE_LIVE;
		}
		rdmareg_handle_unlink(table, handle);
	}
	xa_unlock(&table->xa);

	/* The removal can no longer find these handles, so revoke them here. */
	if (removed) {
		list_for_each_entry(handle, &batch, node)
			if (rdmareg_handle_removed(handle))
				rdmareg_handle_revoke(handle);
		rdmareg_handles_wait_detached(table, live);
	}
	rdmareg_handle_free_list(&batch);
	return ret;
}

/*
 * All handles must be checked and unlinked in one hold of the lock, but a copy of @ids
 * is too large for the stack, and releasing memory must not need an allocation. So the
 * array is validated and faulted in first, and then read again under the lock.
 */
int rdmareg_handles_destroy_batch(struct rdmareg_handles *table,
				  const struct rdmareg_ioc_array *ids,
				  enum rdmareg_type type,
				  struct rdmareg_error *err)
{
	u32 i, id;
	int ret;

	do {
		for (i = 0; i < ids->count; i++) {
			ret = rdmareg_array_read(ids, i, &id, sizeof(id), err);
			if (ret)
				return ret;
		}
		ret = rdmareg_batch_try_destroy(table, ids, type, err);
		if (ret != -EAGAIN)
			return ret;
		cond_resched();
	} while (!fatal_signal_pending(current));
	return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
}

/* If the device of handle @id is being removed, moves what the handle owns to @taken. */
static bool rdmareg_handle_take(struct rdmareg_handles *table, unsigned long id,
				struct rdmareg_handle *taken)
{
	struct rdmareg_handle *handle;
	bool found;

	xa_lock(&table->xa);
	handle = rdmareg_handle_find(table, id);
	found = handle && handle->domain &&
		rdmareg_domain_removed(handle->domain);
	if (found) {
		rdmareg_ended_mark(&table->ended, id);
		if (rdmareg_ended_mark_removal(&table->ended))
			wake_up_interruptible_poll(&table->ready.wait,
						   EPOLLPRI);
		*taken = *handle;
		handle->state = RDMAREG_HANDLE_DETACHED;
		handle->ref.object = NULL;
		handle->domain = NULL;
		handle->charge = (struct rdmareg_charge){};
	}
	xa_unlock(&table->xa);
	return found;
}

void rdmareg_handles_detach(struct rdmareg_handles *table)
{
	struct rdmareg_handle *handle, taken;
	unsigned long id;

	mutex_lock(&table->detach_lock);
	/*
	 * This orders us against rdmareg_handles_commit(). A later commit sees
	 * binding->removed, and the walks below see the handles of an earlier one.
	 */
	xa_lock(&table->xa);
	xa_unlock(&table->xa);
	/*
	 * Endpoints go first. Revoking a region waits for a fast registration that is
	 * posted on a conn's QP, and closing the conn flushes that request.
	 */
	xa_for_each_marked(&table->xa, id, handle, RDMAREG_ENDPOINT_MARK)
		if (rdmareg_handle_take(table, id, &taken))
			rdmareg_handle_release(&taken);
	xa_for_each(&table->xa, id, handle) {
		if (rdmareg_handle_take(table, id, &taken)) {
			rdmareg_handle_revoke(&taken);
			rdmareg_handle_release(&taken);
		}
		cond_resched();
	}
	mutex_unlock(&table->detach_lock);
	wake_up_interruptible_poll(&table->ready.wait, EPOLLIN | EPOLLRDNORM);
}

void rdmareg_handles_destroy_all(struct rdmareg_handles *table)
{
	struct rdmareg_handle *handle;
	unsigned long id;

	/* Endpoints go first, so that no operation holds a region after the close. */
	xa_for_each_marked(&table->xa, id, handle, RDMAREG_ENDPOINT_MARK)
		rdmareg_handle_destroy(table, id, NULL);
	xa_for_each(&table->xa, id, handle) {
		rdmareg_handle_destroy(table, id, NULL);
		cond_resched();
	}
	xa_destroy(&table->xa);
}

static u32 rdmareg_handle_events(struct rdmareg_ready_entry *entry)
{
	struct rdmareg_handles *table =
		container_of(entry->list, struct rdmareg_handles, ready);
	struct rdmareg_handle *handle = rdmareg_handle_find(table,
							    entry->handle);

	/* Report nothing for a handle that is reserved, or is being destroyed. */
	if (!handle || &handle->ready != entry)
		return 0;
	if (handle->state == RDMAREG_HANDLE_DETACHED)
		return RDMAREG_EVENT_ENDED;
	return handle->ref.kind->events(handle->ref.object);
}

u32 rdmareg_handles_ready(struct rdmareg_handles *table,
			  struct rdmareg_ioc_event *events, u32 max,
			  bool rotate)
{
	u32 count;

	xa_lock(&table->xa);
	count = rdmareg_ready_scan(&table->ready, rdmareg_handle_events, events,
				   max, rotate);
	xa_unlock(&table->xa);
	return count;
}

bool rdmareg_handle_usage(struct rdmareg_handles *table, unsigned long *id,
			  struct rdmareg_usage *usage)
{
	struct rdmareg_handle *handle;

	memset(usage, 0, sizeof(*usage));
	xa_lock(&table->xa);
	handle = xa_find(&table->xa, id, ULONG_MAX, XA_PRESENT);
	while (handle && handle->state == RDMAREG_HANDLE_RESERVED)
		handle = xa_find_after(&table->xa, id, ULONG_MAX, XA_PRESENT);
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
	xa_unlock(&table->xa);
	return handle;
}
