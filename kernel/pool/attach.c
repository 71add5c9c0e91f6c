// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Attach points: spans that processes make in a driver's domain.
 *
 * A point lists each such span until the span has ended, which may be after its
 * process has let go, so that withdrawing can revoke them all. attach_lock
 * guards every list and link here; a listed span cannot be freed while it is
 * held, because ending one takes it. A driver needs it to give up a disk, so it
 * is never held across a page fault, or across reclaim that could use the disk.
 */
#include <linux/capability.h>
#include <linux/ctype.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <trace/events/rdmareg.h>

#include "../base/access.h"
#include "attach.h"
#include "../base/error.h"
#include "span.h"

struct rdmareg_attach_point {
	struct rdmareg_member member;
	struct rdmareg_domain *domain; /* NULL once it is withdrawn */
	struct rdmareg_span_attr attr;
	char name[RDMAREG_NAME_MAX];
	struct list_head node;
	struct list_head attachments;
	unsigned int count;
};

struct rdmareg_attachment {
	refcount_t users; /* the process's */
	refcount_t refs; /* one for all the users, and one for the span */
	struct rdmareg_attach_point *point; /* NULL once it is not listed */
	struct list_head node;
	struct rdmareg_span *span;
	bool owns_span;
	unsigned long npages;
};

static DEFINE_MUTEX(attach_lock);
static LIST_HEAD(attach_points);

/* For a holder that allocates. */
static unsigned int rdmareg_attach_lock(void)
{
	mutex_lock(&attach_lock);
	return memalloc_noio_save();
}

static void rdmareg_attach_unlock(unsigned int noio)
{
	memalloc_noio_restore(noio);
	mutex_unlock(&attach_lock);
}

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

	lockdep_assert_held(&attach_lock);
	list_for_each_entry(point, &attach_points, node)
		if (!strcmp(point->name, name))
			return point;
	return NULL;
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

static int rdmareg_point_open(struct rdmareg_attach_point *point,
			      struct rdmareg_domain *domain,
			      struct rdmareg_error *err)
{
	int ret;

	lockdep_assert_held(&attach_lock);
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
	point->attr = *attr;
	strscpy(point->name, name, sizeof(point->name));
	INIT_LIST_HEAD(&point->attachments);

	noio = rdmareg_attach_lock();
	ret = rdmareg_point_open(point, domain, err);
	rdmareg_attach_unlock(noio);
	if (!ret)
		return point;
	kfree(point);
	return ERR_PTR(ret);
}
EXPORT_SYMBOL_GPL(rdmareg_publish);

static void rdmareg_attachment_unlist(struct rdmareg_attachment *attachment)
{
	struct rdmareg_attach_point *point = attachment->point;

	lockdep_assert_held(&attach_lock);
	if (!point)
		return;
	list_del(&attachment->node);
	WRITE_ONCE(point->count, point->count - 1);
	attachment->point = NULL;
}

static void rdmareg_point_close(struct rdmareg_attach_point *point)
{
	struct rdmareg_attachment *attachment, *next;

	lockdep_assert_held(&attach_lock);
	if (!point->domain)
		return;
	list_for_each_entry_safe(attachment, next, &point->attachments, node) {
		rdmareg_span_revoke(attachment->span, NULL);
		if (attachment->owns_span)
			rdmareg_span_remove_async(attachment->span);
		attachment->owns_span = false;
		rdmareg_attachment_unlist(attachment);
	}
	trace_rdmareg_attach_point_free(point->domain->id, point->member.id,
					point->name);
	list_del(&point->node);
	rdmareg_member_remove(point->domain, &point->member);
	rdmareg_domain_put(point->domain);
	point->domain = NULL;
}

void rdmareg_unpublish(struct rdmareg_attach_point *point)
{
	if (!point)
		return;
	mutex_lock(&attach_lock);
	rdmareg_point_close(point);
	mutex_unlock(&attach_lock);
	kfree(point);
}
EXPORT_SYMBOL_GPL(rdmareg_unpublish);

/* Withdraws the attach points that a client has left on a removed device. */
static int rdmareg_attach_notify(struct notifier_block *block,
				 unsigned long what, void *binding)
{
	struct rdmareg_attach_point *point, *next;

	if (what != RDMAREG_NOTIFY_REMOVED)
		return NOTIFY_DONE;
	mutex_lock(&attach_lock);
	list_for_each_entry_safe(point, next, &attach_points, node)
		if (point->domain->binding == binding)
			rdmareg_point_close(point);
	mutex_unlock(&attach_lock);
	return NOTIFY_OK;
}

void rdmareg_attach_init(void)
{
	static struct notifier_block block = { rdmareg_attach_notify };

	rdmareg_notifier_register(&block);
}

static void rdmareg_attachment_unref(struct rdmareg_attachment *attachment)
{
	if (refcount_dec_and_test(&attachment->refs))
		kfree(attachment);
}

static void rdmareg_attachment_span_ended(void *context)
{
	mutex_lock(&attach_lock);
	rdmareg_attachment_unlist(context);
	mutex_unlock(&attach_lock);
	rdmareg_attachment_unref(context);
}

static int rdmareg_attach_span(struct rdmareg_attachment *attachment,
			       const char *name, u64 addr, u64 length,
			       struct rdmareg_pin *pin,
			       struct rdmareg_error *err)
{
	struct rdmareg_attach_point *point = rdmareg_point_find(name);
	struct rdmareg_span_attr attr;
	struct rdmareg_span *span;

	if (!point || !rdma_dev_access_netns(point->domain->device,
					     current->nsproxy->net_ns))
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_ATTACH_POINT);
	attr = point->attr;
	attr.context = attachment;
	if (!pin->write)
		attr.access &= RDMAREG_ACCESS_REMOTE_READ;

	span = rdmareg_span_create_pinned(point->domain, pin, addr, length,
					  &attr, err);
	if (IS_ERR(span))
		return PTR_ERR(span);
	span->ended = rdmareg_attachment_span_ended;
	attachment->span = span;
	attachment->npages = span->npages;
	attachment->owns_span = true;
	attachment->point = point;
	list_add_tail(&attachment->node, &point->attachments);
	WRITE_ONCE(point->count, point->count + 1);
	return 0;
}

struct rdmareg_attachment *rdmareg_attach(const char *name, u64 addr,
					  u64 length, bool read_only,
					  struct rdmareg_error *err)
{
	struct rdmareg_attachment *attachment;
	struct rdmareg_pin pin = {};
	int ret;

	ret = rdmareg_name_check(name, err);
	if (!ret && !capable(CAP_SYS_ADMIN))
		ret = rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_ADMIN);
	if (ret)
		return ERR_PTR(ret);

	attachment = kzalloc(sizeof(*attachment), GFP_KERNEL_ACCOUNT);
	if (!attachment)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	refcount_set(&attachment->users, 1);
	refcount_set(&attachment->refs, 2);

	ret = rdmareg_check_and_pin(&pin, addr, length, !read_only, err);
	if (!ret) {
		unsigned int noio = rdmareg_attach_lock();

		ret = rdmareg_attach_span(attachment, name, addr, length, &pin,
					  err);
		rdmareg_attach_unlock(noio);
	}
	rdmareg_unpin(&pin);
	if (!ret)
		return attachment;
	kfree(attachment);
	return ERR_PTR(ret);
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
	mutex_lock(&attach_lock);
	owned = attachment->owns_span;
	attachment->owns_span = false;
	mutex_unlock(&attach_lock);

	if (owned)
		rdmareg_span_remove(attachment->span);
	rdmareg_attachment_unref(attachment);
}

u64 rdmareg_attachment_pinned(const struct rdmareg_attachment *attachment)
{
	/* attach_lock sleeps, and either answer was true a moment ago. */
	return data_race(attachment->owns_span) ?
		       (u64)attachment->npages << PAGE_SHIFT :
		       0;
}

int rdmareg_attachment_query(struct rdmareg_attachment *attachment,
			     struct rdmareg_span_info *info,
			     struct rdmareg_error *err)
{
	int ret = 0;

	mutex_lock(&attach_lock);
	if (attachment->owns_span)
		rdmareg_span_query(attachment->span, info);
	else
		ret = rdmareg_fail(err, RDMAREG_CAUSE_UNPUBLISHED);
	mutex_unlock(&attach_lock);
	return ret;
}
