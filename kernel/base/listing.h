/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_LISTING_H
#define RDMAREG_CORE_LISTING_H

#include "client.h"

/*
 * Describes the next object that the current process may see; with @all, also
 * those of other users and of drivers. A cursor starts at 0.
 */
bool rdmareg_listing_next(u64 *cursor, bool all, struct rdmareg_entry *entry);

/* Likewise, the next hold on a region of the domain with the number @id. */
bool rdmareg_listing_next_holder(u32 id, u64 *cursor, bool all,
				 struct rdmareg_holder *holder);

/* Logs the domains that keep a device from going. */
void rdmareg_listing_log(struct rdmareg_binding *binding);

/* Whether the caller may see what this user's process holds, and its keys. */
bool rdmareg_owner_is_caller(kuid_t uid, struct pid *pid);

#endif
