/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_MEMBER_H
#define RDMAREG_BASE_MEMBER_H

#include <linux/rdmareg.h>
#include <linux/xarray.h>

struct rdmareg_member;

struct rdmareg_member_ops {
	enum rdmareg_type type;
	/*
	 * Fills entry->info, under a spinlock. It includes keys only if entry->flags
	 * has RDMAREG_ENTRY_KEYS.
	 */
	void (*describe)(struct rdmareg_member *member,
			 struct rdmareg_entry *entry);
	/*
	 * Optional, and called under a spinlock. Reports the references to
	 * regions that this member knows of, one per call, in a numbering of
	 * its own. It fills @holder with the first whose number is *@index or
	 * more, and sets *@index to that number. It returns false if there is
	 * none.
	 */
	bool (*holder)(struct rdmareg_member *member, u32 *index,
		       struct rdmareg_holder *holder);
	/*
	 * Optional. Revokes the member's keys. The object's reference count may
	 * already be 0, so this must not take a reference.
	 */
	int (*revoke)(struct rdmareg_member *member, struct rdmareg_error *err);
	/* Optional. Does as much of that as it can without waiting for a peer. */
	void (*begin_revoke)(struct rdmareg_member *member);
};

/* Every object in a domain embeds this, so that it can be listed and revoked. */
struct rdmareg_member {
	const struct rdmareg_member_ops *ops;
	u32 id; /* 0 until the member is added */
	atomic_t revokers; /* calls of ops->revoke that are under way */
};

/*
 * Adds @member with an ID greater than @after. rdmareg_members_revoke() goes in ID
 * order, so it reaches this member later than the member whose ID is @after.
 */
int rdmareg_members_insert(struct xarray *members,
			   struct rdmareg_member *member,
			   const struct rdmareg_member_ops *ops, u32 after,
			   struct rdmareg_error *err);
/* Removes @member, and waits until no revocation is using it. */
void rdmareg_members_erase(struct xarray *members,
			   struct rdmareg_member *member);
/* Calls ops->begin_revoke of every member. */
void rdmareg_members_begin_revoke(struct xarray *members);
/* Revokes every member, and reports the first failure. */
int rdmareg_members_revoke(struct xarray *members, struct rdmareg_error *err);

#endif
