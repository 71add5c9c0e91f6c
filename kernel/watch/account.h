/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_WATCH_ACCOUNT_H
#define RDMAREG_WATCH_ACCOUNT_H

#include <linux/rdmareg.h>

struct watch_account;

/* Holds the current user's account; NULL without memory. Both sleep. */
struct watch_account *watch_account_get(void);
void watch_account_put(struct watch_account *account);
/* What the user is charged now, and what any user may be. */
u64 watch_account_bytes(const struct watch_account *account);
u64 watch_account_limit(void);

int watch_charge(struct watch_account *account, size_t bytes,
		 struct rdmareg_error *err);
void watch_uncharge(struct watch_account *account, size_t bytes);

#endif
