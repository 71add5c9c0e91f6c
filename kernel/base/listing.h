/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_LISTING_H
#define RDMAREG_BASE_LISTING_H

#include "client.h"

/*
 * Describes the next object that the current process may see; with @all, also
 * those of other users and of drivers. A cursor starts at 0.
 */
bool rdmareg_listing_next(u64 *cursor, bool all, struct rdmareg_entry *entry);

/*
 * Likewise describes the next holder in the domain whose ID is @id. A holder is
 * something that has a reference to a region, such as a handle or a window.
 */
bool rdmareg_listing_next_holder(u32 id, u64 *cursor, bool all,
				 struct rdmareg_holder *holder);

/* From now on, the log names the domains that keep a removal waiting. */
void rdmareg_listing_init(void);

/*
 * Whether the process @pid of user @uid belongs to the caller, who may then see
 * its objects and their keys.
 */
bool rdmareg_owner_is_caller(kuid_t uid, struct pid *pid);

#endif
