/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_DEAD_KEYS_H
#define RDMAREG_CORE_DEAD_KEYS_H

#include <linux/rdmareg.h>
#include <linux/spinlock.h>

#define RDMAREG_DEAD_KEYS 1024

/* A key that was deregistered, and the iovas at which it used to work. */
struct rdmareg_dead_key {
	u64 iova;
	u64 length; /* 0 in an entry that was never used */
	u32 key;
	u32 refusals; /* how many more times a user MR must pass over the key */
};

/* The work requests of our own conns that carry a region's lkey. */
struct rdmareg_lkey_users {
	atomic_t count;
	struct list_head node; /* linked if the key died under one of them */
	struct rdmareg_dead_key key;
};

/* A domain's memory of its dead keys. */
struct rdmareg_dead_keys {
	spinlock_t lock; /* guards the rest, and each node in with_users */
	struct list_head with_users;
	unsigned int next; /* the entry of the ring to overwrite, its oldest */
	struct rdmareg_dead_key ring[RDMAREG_DEAD_KEYS];
};

/*
 * Returns NULL without memory; free the result with kvfree(). The other functions
 * take a NULL @dead for a device that never repeats a key, and they may sleep.
 */
struct rdmareg_dead_keys *rdmareg_dead_keys_alloc(void);

/*
 * Remembers a key, before its MR is deregistered. @lent says whether a peer may
 * know the key. No new user of the lkey may start after this call.
 */
void rdmareg_dead_keys_add(struct rdmareg_dead_keys *dead,
			   struct rdmareg_lkey_users *users, u32 key, u64 iova,
			   u64 length, bool lent);
/* Must be called before @users is freed. */
void rdmareg_dead_keys_unlink(struct rdmareg_dead_keys *dead,
			      struct rdmareg_lkey_users *users);

/* Chooses the low byte for a fast registration of the MR whose key is @key. */
u8 rdmareg_dead_keys_pick(struct rdmareg_dead_keys *dead, u32 key);

/* As ib_reg_user_mr(), but the MR has no key that is dead at these iovas. */
struct ib_mr *rdmareg_dead_keys_reg_user_mr(struct rdmareg_dead_keys *dead,
					    struct ib_pd *pd, u64 addr,
					    u64 length, u64 iova, int access);

#endif
