/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_AH_STALE_H
#define RDMAREG_AH_STALE_H

#include "address.h"

void rdmareg_ah_routes_init(struct rdmareg_address *address);
/* Sleeps. By now, no task may be able to call rdmareg_address_stale() on the AH. */
void rdmareg_ah_routes_destroy(struct rdmareg_address *address);
/* Releases the AH's routes, which keep their namespace's interfaces alive. */
void rdmareg_ah_routes_drop(struct rdmareg_address *address);

/* Sets @flag, and has a worker free the AH if it is idle. Any context. */
void rdmareg_ah_set_flag(struct rdmareg_address *address,
			 enum rdmareg_ah_flag flag);
/*
 * @now is the present state of the AH's neighbour. This marks the AH unconfirmed if
 * @now has no MAC address, and stale if @now has a different one.
 */
void rdmareg_ah_compare_mac(struct rdmareg_address *address,
			    const struct rdmareg_hop *now);

/*
 * Looks up the AH's routes and neighbour again. Returns 0 if the AH is good, -ESTALE
 * if it is stale, and -ENOMEM if a lookup failed for lack of memory. It does not
 * sleep, but it is too slow to run under a spinlock.
 */
int rdmareg_ah_revalidate(struct rdmareg_address *address);
/* The same, but it looks up nothing unless the routing tables have changed. */
int rdmareg_ah_check(struct rdmareg_address *address);

#endif
