// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A member is an object in a domain, such as a region, a pool or an AH. Each
 * domain indexes its members in an xarray, to list them and to revoke them.
 *
 * The xarray holds no references. Its lock keeps a member from being freed
 * while a listing describes it. Revoking sleeps and cannot hold that lock, so
 * it raises member->revokers, and removal waits until that count is 0.
 */
#include <linux/wait_bit.h>

#include "error.h"
#include "member.h"

int rdmareg_members_insert(struct xarray *members,
			   struct rdmareg_member *member,
			   const struct rdmareg_member_ops *ops, u32 after,
			   struct rdmareg_error *err)
{
	member->ops = ops;
	atomic_set(&member->revokers, 0);
	if (xa_alloc(members, &member->id, member, XA_LIMIT(after + 1, INT_MAX),
		     GFP_KERNEL)) {
		member->id = 0;
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	}
	return 0;
}

void rdmareg_members_erase(struct xarray *members,
			   struct rdmareg_member *member)
{
	xa_erase(members, member->id);
	wait_var_event(&member->revokers,
		       !atomic_read_acquire(&member->revokers));
}

/* Finds the first member whose ID is *@id or more, and counts a revoker on it. */
static struct rdmareg_member *rdmareg_members_next(struct xarray *members,
						   unsigned long *id)
{
	struct rdmareg_member *member;

	xa_lock(members);
	member = xa_find(members, id, ULONG_MAX, XA_PRESENT);
	if (member)
		atomic_inc(&member->revokers);
	xa_unlock(members);
	return member;
}

static void rdmareg_member_leave(struct rdmareg_member *member)
{
	if (atomic_dec_and_test(&member->revokers))
		wake_up_var(&member->revokers);
	cond_resched();
}

void rdmareg_members_begin_revoke(struct xarray *members)
{
	struct rdmareg_member *member;
	unsigned long id;

	for (id = 0; (member = rdmareg_members_next(members, &id)); id++) {
		if (member->ops->begin_revoke)
			member->ops->begin_revoke(member);
		rdmareg_member_leave(member);
	}
}

int rdmareg_members_revoke(struct xarray *members, struct rdmareg_error *err)
{
	struct rdmareg_member *member;
	unsigned long id;
	int first = 0;

	for (id = 0; (member = rdmareg_members_next(members, &id)); id++) {
		int ret = 0;

		if (member->ops->revoke)
			ret = member->ops->revoke(member, first ? NULL : err);
		first = first ?: ret;
		rdmareg_member_leave(member);
	}
	return first;
}
