// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Windows. Kernel clients cannot bind the memory windows of verbs, so a window
 * is a second fast registration, cut from its parent's arena.
 *
 * The registration can wait for a peer, so the parent's lock is not held meanwhile.
 * Otherwise the peer could delay the parent's deadline. If the parent is revoked
 * during the registration, its pages stay pinned until rdmareg_window_link() has
 * revoked the new window too.
 */
#include <linux/sched/mm.h>
#include <linux/wait_bit.h>

#include "../base/access.h"
#include "register.h"

#define RDMAREG_WINDOW_WRITES \
	(RDMAREG_ACCESS_REMOTE_WRITE | RDMAREG_ACCESS_REMOTE_ATOMIC)
#define RDMAREG_WINDOW_REFUSES                               \
	(RDMAREG_ACCESS_MW_BIND | RDMAREG_ACCESS_ON_DEMAND | \
	 RDMAREG_ACCESS_HUGETLB)

static int rdmareg_window_check(const struct rdmareg_region *parent, u64 offset,
				u64 length, unsigned int access,
				struct rdmareg_error *err)
{
	if (access & RDMAREG_WINDOW_REFUSES)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_NOT_A_RIGHT,
					  access & RDMAREG_WINDOW_REFUSES);
	if (!(parent->access & RDMAREG_ACCESS_MW_BIND))
		return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_MW_BIND);
	if (access & ~parent->access & RDMAREG_ACCESS_LOCAL_WRITE)
		return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_LOCAL_WRITE);
	return rdmareg_bounds_check(offset, length, parent->length, err) ?:
		       rdmareg_arena_check(parent->backing.arena,
					   parent->backing.offset + offset,
					   length, access, err);
}

static int rdmareg_window_begin(struct rdmareg_region *parent,
				struct rdmareg_error *err)
{
	int ret;

	rdmareg_region_lock(parent);
	ret = rdmareg_region_check_live(parent, err);
	if (!ret)
		WRITE_ONCE(parent->windows.binding,
			   parent->windows.binding + 1);
	mutex_unlock(&parent->lock);
	return ret;
}

/* This runs after a failed registration too, since that may have left an MR. */
static void rdmareg_window_link(struct rdmareg_region *window,
				struct rdmareg_region *parent)
{
	window->parent = rdmareg_region_get(parent);
	rdmareg_region_lock(parent);
	list_add_tail(&window->window_node, &parent->windows.list);
	WRITE_ONCE(parent->windows.binding, parent->windows.binding - 1);
	if (parent->ended)
		rdmareg_region_revoke_locked(parent, parent->ended, NULL);
	mutex_unlock(&parent->lock);

	smp_mb(); /* wake_up_var() checks for waiters without taking a lock. */
	wake_up_var(&parent->windows.binding);
}

static int rdmareg_window_bind(struct rdmareg_region *window,
			       struct rdmareg_region *parent, u64 offset,
			       const struct rdmareg_region_attr *attr,
			       struct rdmareg_error *err)
{
	int ret;

	ret = rdmareg_check_large_size(window, err) ?:
		      rdmareg_charge_page_table(window, err);
	if (!ret)
		ret = rdmareg_window_begin(parent, err);
	if (ret)
		return ret;
	rdmareg_region_set_arena(window, parent->backing.arena,
				 parent->backing.offset + offset);
	ret = rdmareg_register_fast(window, attr, err);
	rdmareg_window_link(window, parent);
	return ret ?: rdmareg_region_check_live(window, err);
}

/*
 * Revoking the parent waits for a window that is being bound, and a driver may
 * revoke in order to recover its disk. So reclaim must not write to that disk.
 */
static int rdmareg_window_bind_noio(struct rdmareg_region *window,
				    struct rdmareg_region *parent, u64 offset,
				    const struct rdmareg_region_attr *attr,
				    struct rdmareg_error *err)
{
	unsigned int noio = memalloc_noio_save();
	int ret = rdmareg_window_bind(window, parent, offset, attr, err);

	memalloc_noio_restore(noio);
	return ret;
}

struct rdmareg_region *
rdmareg_window_create(struct rdmareg_region *parent, u64 offset, u64 length,
		      const struct rdmareg_region_attr *attr,
		      struct rdmareg_error *err)
{
	struct rdmareg_domain *domain = parent->domain;
	struct rdmareg_region_attr own;
	struct rdmareg_region *window;
	int ret;

	if (!attr)
		return ERR_PTR(rdmareg_fail(err,
					    RDMAREG_CAUSE_MISSING_ARGUMENT));
	/* A verbs window needs no LOCAL_WRITE for remote writes, but an MR does. */
	own = *attr;
	if (own.access & RDMAREG_WINDOW_WRITES)
		own.access |= RDMAREG_ACCESS_LOCAL_WRITE;
	ret = rdmareg_window_check(parent, offset, length, own.access, err);
	if (ret)
		return ERR_PTR(ret);

	window = rdmareg_register_begin(domain, &own,
					rdmareg_device_flags(domain->dev), err);
	if (IS_ERR(window))
		return window;
	window->kind = parent->kind | RDMAREG_REGION_WINDOW;
	window->buffer = parent->buffer ? parent->buffer + offset : NULL;
	ret = rdmareg_set_range(window, &own, parent->iova + offset, length,
				err);
	if (parent->kind & RDMAREG_REGION_USER)
		window->user_addr = parent->user_addr + offset;
	else if (!ret && !rdmareg_domain_is_user(domain))
		ret = rdmareg_check_kernel_iova(window->iova, err);
	if (!ret && rdmareg_domain_is_user(domain))
		ret = rdmareg_window_bind(window, parent, offset, &own, err);
	else if (!ret)
		ret = rdmareg_window_bind_noio(window, parent, offset, &own,
					       err);
	return rdmareg_region_finish(window, &own, ret, err);
}
EXPORT_SYMBOL_GPL(rdmareg_window_create);
