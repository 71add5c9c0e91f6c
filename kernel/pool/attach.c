// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An attach point is a name that a driver publishes for its domain. A process
 * attaches a buffer to that name, which makes the buffer a span (see span.c) in
 * the driver's domain. An attachment is the process's handle on that span.
 *
 * A point lists each of its spans until the span is destroyed, so that withdrawing the
 * point can revoke them all. An I/O can keep a span after its process has detached.
 *
 * point->lock guards a point and its attachments. Destroying a span takes that lock,
 * so a listed span cannot be freed under it. attach_points_lock guards only the list
 * of names, and nests inside point->lock. A driver needs both locks to remove a disk,
 * so neither is held across a page fault, or across reclaim that does I/O.
 */
#include <linux/capability.h>
#include <linux/ctype.h>
#include <linux/kref.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <trace/events/rdmareg.h>

#include "../base/access.h"
#include "../base/error.h"
#include "../mr/arena-create.h"
#include "attach.h"
#include "span.h"

struct rdmareg_attach_point {
	struct kref kref; /* held by the driver and by each attachment */
	struct rdmareg_member member;
	struct rdmareg_span_attr attr;
	char name[RDMAREG_NAME_MAX];
	struct list_head node; /* in attach_points, while domain is set */

	struct mutex lock; /* guards the fields below, and the attachments */
	struct rdmareg_domain *domain; /* NULL once the point is withdrawn */
	struct list_head attachments;
	unsigned int count; /* of attachments */
};

struct rdmareg_attachment {
	refcount_t users; /* the process's references */
	refcount_t refs; /* one for all the users, and one for the span */
	struct rdmareg_attach_point *point;
	struct list_head node; /* in point->attachments, or empty */
	struct rdmareg_span *span;
	/* True until the process or a withdrawal removes the span. */
	bool owns_span;
	unsigned long npages; /* that the span itself pins */
};

/* The part of an arena that a process attaches. */
struct rdmareg_attach_range {
	struct rdmareg_arena *arena;
	u64 offset;
	u64 length;
	bool read_only;
};

static DEFINE_MUTEX(attach_points_lock);
static LIST_HEAD(attach_points);

static int rdmareg_name_check(const char *name, struct rdmareg_error *err)
{
	size_t len = name ? strnlen(name, RDMAREG_NAME_MAX) : 0, i = 0;

	while (i < len && isascii(name[i]) &&
	       (isalnum(name[i]) || strchr("-_.:", name[i])))
		i++;
	if (len && len < RDMAREG_NAME_MAX && i == len)
		return 0;
	return rdmareg_fail_limit(err, RDMAREG_CAUSE_BAD_NAME, len,
				  RDMAREG_NAME_MAX - 1);
}

static struct rdmareg_attach_point *rdmareg_point_find(const char *name)
{
	struct rdmareg_attach_point *point;

	lockdep_assert_held(&attach_points_lock);
	list_for_each_entry(point, &attach_points, node)
		if (!strcmp(point->name, name))
			return point;
	return NULL;
}

/* Returns a reference, or NULL. The point may be withdrawn before it is locked. */
static struct rdmareg_attach_point *rdmareg_point_get(const char *name)
{
	struct rdmareg_attach_point *point;

	mutex_lock(&attach_points_lock);
	point = rdmareg_point_find(name);
	if (point)
		kref_get(&point->kref);
	mutex_unlock(&attach_points_lock);
	return point;
}

static void rdmareg_point_free(struct kref *kref)
{
	kfree(container_of(kref, struct rdmareg_attach_point, kref));
}

static void rdmareg_point_put(struct rdmareg_attach_point *point)
{
	kref_put(&point->kref, rdmareg_point_free);
}

static void rdmareg_point_describe(struct rdmareg_member *member,
				   struct rdmareg_entry *entry)
{
	struct rdmareg_attach_point_info *info = &entry->info.attach_point;
	struct rdmareg_attach_point *point =
		container_of(member, struct rdmareg_attach_point, member);

	memcpy(info->name, point->name, sizeof(info->name));
	info->spans = READ_ONCE(point->count);
	info->access = point->attr.access;
}

static const struct rdmareg_member_ops rdmareg_point_ops = {
	.type = RDMAREG_TYPE_ATTACH_POINT,
	.describe = rdmareg_point_describe,
};

static int rdmareg_point_add(struct rdmareg_attach_point *point,
			     struct rdmareg_domain *domain,
			     struct rdmareg_error *err)
{
	int ret;

	lockdep_assert_held(&attach_points_lock);
	if (rdmareg_domain_removed(domain))
		return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_REMOVED);
	if (rdmareg_point_find(point->name))
		return rdmareg_fail(err, RDMAREG_CAUSE_NAME_TAKEN);
	ret = rdmareg_member_add(domain, &point->member, &rdmareg_point_ops,
				 err);
	if (ret)
		return ret;
	point->domain = rdmareg_domain_get(domain);
	list_add_tail(&point->node, &attach_points);
	trace_rdmareg_attach_point_create(domain->id, point->member.id,
					  point->name);
	return 0;
}

struct rdmareg_attach_point *
rdmareg_publish(struct rdmareg_domain *domain, const char *name,
		const struct rdmareg_span_attr *attr, struct rdmareg_error *err)
{
	struct rdmareg_attach_point *point;
	struct rdmareg_span_layout layout;
	unsigned int noio;
	int ret;

	ret = rdmareg_name_check(name, err);
	if (!ret)
		ret = rdmareg_span_layout(&layout, domain, attr, err);
	if (!ret && (attr->release || attr->context))
		ret = rdmareg_fail(err, RDMAREG_CAUSE_RESERVED);
	if (ret)
		return ERR_PTR(ret);

	point = kzalloc(sizeof(*point), GFP_KERNEL);
	if (!point)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	kref_init(&point->kref);
	mutex_init(&point->lock);
	point->attr = *attr;
	strscpy(point->name, name, sizeof(point->name));
	INIT_LIST_HEAD(&point->attachments);

	mutex_lock(&attach_points_lock);
	noio = memalloc_noio_save();
	ret = rdmareg_point_add(point, domain, err);
	memalloc_noio_restore(noio);
	mutex_unlock(&attach_points_lock);
	if (!ret)
		return point;
	kfree(point);
	return ERR_PTR(ret);
}
EXPORT_SYMBOL_GPL(rdmareg_publish);

static void rdmareg_attachment_unlist(struct rdmareg_attachment *attachment)
{
	struct rdmareg_attach_point *point = attachment->point;

	lockdep_assert_held(&point->lock);
	if (list_empty(&attachment->node))
		return;
	list_del_init(&attachment->node);
	WRITE_ONCE(point->count, point->count - 1);
}

/*
 * Revokes and removes the point's spans, and frees its name. Both
 * rdmareg_unpublish() and the device's removal call this, in either order.
 */
static void rdmareg_point_withdraw(struct rdmareg_attach_point *point)
{
	struct rdmareg_attachment *attachment, *next;

	mutex_lock(&point->lock);
	if (!point->domain)
		goto out;
	list_for_each_entry_safe(attachment, next, &point->attachments, node) {
		rdmareg_span_revoke(attachment->span, NULL);
		if (attachment->owns_span)
			rdmareg_span_remove_async(attachment->span);
		WRITE_ONCE(attachment->owns_span, false);
		rdmareg_attachment_unlist(attachment);
	}
	trace_rdmareg_attach_point_free(point->domain->id, point->member.id,
					point->name);
	mutex_lock(&attach_points_lock);
	list_del(&point->node);
	mutex_unlock(&attach_points_lock);
	rdmareg_member_remove(point->domain, &point->member);
	rdmareg_domain_put(point->domain);
	point->domain = NULL;
out:
	mutex_unlock(&point->lock);
}

void rdmareg_unpublish(struct rdmareg_attach_point *point)
{
	might_sleep();
	if (!point)
		return;
	rdmareg_point_withdraw(point);
	rdmareg_point_put(point);
}
EXPORT_SYMBOL_GPL(rdmareg_unpublish);

/* Returns a reference to one of the points in the domains of @binding, or NULL. */
static struct rdmareg_attach_point *
rdmareg_point_get_by_binding(const struct rdmareg_binding *binding)
{
	struct rdmareg_attach_point *point, *found = NULL;

	mutex_lock(&attach_points_lock);
	list_for_each_entry(point, &attach_points, node) {
		if (point->domain->binding == binding) {
			kref_get(&point->kref);
			found = point;
			break;
		}
	}
	mutex_unlock(&attach_points_lock);
	return found;
}

/* Withdraws the attach points that a client has left on a removed device. */
static int rdmareg_attach_notify(struct notifier_block *block,
				 unsigned long what, void *binding)
{
	struct rdmareg_attach_point *point;

	if (what != RDMAREG_NOTIFY_REMOVED)
		return NOTIFY_DONE;
	while ((point = rdmareg_point_get_by_binding(binding))) {
		rdmareg_point_withdraw(point);
		rdmareg_point_put(point);
	}
	return NOTIFY_OK;
}

void rdmareg_attach_init(void)
{
	static struct notifier_block block = { rdmareg_attach_notify };

	rdmareg_notifier_register(&block);
}

static void rdmareg_attachment_unref(struct rdmareg_attachment *attachment)
{
	if (!refcount_dec_and_test(&attachment->refs))
		return;
	rdmareg_point_put(attachment->point);
	kfree(attachment);
}

static void rdmareg_attachment_span_destroyed(void *context)
{
	struct rdmareg_attachment *attachment = context;

	mutex_lock(&attachment->point->lock);
	rdmareg_attachment_unlist(attachment);
	mutex_unlock(&attachment->point->lock);
	rdmareg_attachment_unref(attachment);
}

static int rdmareg_point_add_span(struct rdmareg_attach_point *point,
				  struct rdmareg_attachment *attachment,
				  const struct rdmareg_attach_range *range,
				  struct rdmareg_error *err)
{
	struct rdmareg_span_attr attr = point->attr;
	struct rdmareg_span *span;

	lockdep_assert_held(&point->lock);
	if (!point->domain || !rdma_dev_access_netns(point->domain->device,
						     current->nsproxy->net_ns))
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_ATTACH_POINT);
	attr.context = attachment;
	if (range->read_only)
		attr.access &= RDMAREG_ACCESS_REMOTE_READ;

	span = rdmareg_span_cut(point->domain, range->arena, range->offset,
				range->length, &attr, err);
	if (IS_ERR(span))
		return PTR_ERR(span);
	span->on_destroy = rdmareg_attachment_span_destroyed;
	attachment->span = span;
	attachment->npages = range->arena->id ? 0 : span->npages;
	attachment->owns_span = true;
	attachment->point = point;
	list_add_tail(&attachment->node, &point->attachments);
	WRITE_ONCE(point->count, point->count + 1);
	return 0;
}

static struct rdmareg_attachment *
rdmareg_attach_pinned(const char *name,
		      const struct rdmareg_attach_range *range,
		      struct rdmareg_error *err)
{
	struct rdmareg_attachment *attachment;
	struct rdmareg_attach_point *point;
	unsigned int noio;
	int ret;

	attachment = kzalloc(sizeof(*attachment), GFP_KERNEL_ACCOUNT);
	if (!attachment)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	refcount_set(&attachment->users, 1);
	refcount_set(&attachment->refs, 2);

	point = rdmareg_point_get(name);
	if (!point) {
		kfree(attachment);
		return ERR_PTR(rdmareg_fail(err,
					    RDMAREG_CAUSE_NO_ATTACH_POINT));
	}
	mutex_lock(&point->lock);
	noio = memalloc_noio_save();
	ret = rdmareg_point_add_span(point, attachment, range, err);
	memalloc_noio_restore(noio);
	mutex_unlock(&point->lock);
	/* After a success, the attachment keeps the reference. */
	if (!ret)
		return attachment;
	rdmareg_point_put(point);
	kfree(attachment);
	return ERR_PTR(ret);
}

static int rdmareg_attach_check(const char *name, struct rdmareg_error *err)
{
	int ret = rdmareg_name_check(name, err);

	if (!ret && !capable(CAP_SYS_ADMIN))
		return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_ADMIN);
	return ret;
}

struct rdmareg_attachment *rdmareg_attach(const char *name, u64 addr,
					  u64 length, bool read_only,
					  struct rdmareg_error *err)
{
	struct rdmareg_attach_range range = { NULL, 0, length, read_only };
	unsigned int access = read_only ? 0 : RDMAREG_ACCESS_LOCAL_WRITE;
	struct rdmareg_attachment *attachment;
	int ret;

	ret = rdmareg_attach_check(name, err);
	if (ret)
		return ERR_PTR(ret);
	range.arena = rdmareg_arena_pin_private(addr, length, access, err);
	if (IS_ERR(range.arena))
		return ERR_CAST(range.arena);
	attachment = rdmareg_attach_pinned(name, &range, err);
	rdmareg_arena_put(range.arena);
	return attachment;
}

struct rdmareg_attachment *
rdmareg_attach_arena(const char *name, struct rdmareg_arena *arena, u64 offset,
		     u64 length, bool read_only, struct rdmareg_error *err)
{
	struct rdmareg_attach_range range = { arena, offset, length,
					      read_only };
	int ret = rdmareg_attach_check(name, err);

	return ret ? ERR_PTR(ret) : rdmareg_attach_pinned(name, &range, err);
}

void rdmareg_attachment_get(struct rdmareg_attachment *attachment)
{
	refcount_inc(&attachment->users);
}

void rdmareg_attachment_put(struct rdmareg_attachment *attachment)
{
	bool owned;

	if (!refcount_dec_and_test(&attachment->users))
		return;
	mutex_lock(&attachment->point->lock);
	owned = attachment->owns_span;
	WRITE_ONCE(attachment->owns_span, false);
	mutex_unlock(&attachment->point->lock);

	if (owned)
		rdmareg_span_remove(attachment->span);
	rdmareg_attachment_unref(attachment);
}

u64 rdmareg_attachment_pinned(const struct rdmareg_attachment *attachment)
{
	if (!READ_ONCE(attachment->owns_span))
		return 0;
	return (u64)attachment->npages << PAGE_SHIFT;
}

int rdmareg_attachment_query(struct rdmareg_attachment *attachment,
			     struct rdmareg_span_info *info,
			     struct rdmareg_error *err)
{
	int ret = 0;

	mutex_lock(&attachment->point->lock);
	if (attachment->owns_span)
		rdmareg_span_query(attachment->span, info);
	else
		ret = rdmareg_fail(err, RDMAREG_CAUSE_UNPUBLISHED);
	mutex_unlock(&attachment->point->lock);
	return ret;
}
