/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_DEAD_KEYS_H
#define RDMAREG_MR_DEAD_KEYS_H

#include "../base/domain.h"

/* A key that was deregistered, and the iovas at which it used to work. */
struct rdmareg_dead_key {
	u64 iova;
	u64 length; /* 0 in an entry that was never used */
	u32 key;
	u32 refusals; /* how many more times a new user MR must avoid the key */
};

/*
 * Counts the unfinished work requests that carry a region's lkey, on the
 * connections of transport/.
 */
struct rdmareg_lkey_users {
	atomic_t count;
	/* In with_users, if the MR was deregistered while count was not 0. */
	struct list_head node;
	struct rdmareg_dead_key key;
};

/*
 * Must succeed before a domain makes an MR, so that recording the MR's key later
 * needs no memory. On a device that never repeats a key, nothing is recorded.
 */
int rdmareg_dead_keys_prepare(struct rdmareg_domain *domain,
			      struct rdmareg_error *err);

/*
 * Records a key, before its MR is deregistered. @remote says whether a peer may
 * know the key. No new work request may take the lkey after this call.
 */
void rdmareg_dead_keys_add(struct rdmareg_domain *domain,
			   struct rdmareg_lkey_users *users, u32 key, u64 iova,
			   u64 length, bool remote);
/* Must be called before @users is freed. */
void rdmareg_dead_keys_unlink(struct rdmareg_domain *domain,
			      struct rdmareg_lkey_users *users);

/* Chooses the low byte for a fast registration of the MR whose key is @key. */
u8 rdmareg_dead_keys_pick(struct rdmareg_domain *domain, u32 key);

/* As ib_reg_user_mr(), but the MR's key is not a dead key of these iovas. */
struct ib_mr *rdmareg_dead_keys_reg_user_mr(struct rdmareg_domain *domain,
					    u64 addr, u64 length, u64 iova,
					    int access);

#endif
