/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_ADDRESS_H
#define RDMAREG_CORE_ADDRESS_H

#include <linux/if_ether.h>
#include <linux/workqueue.h>

#include "domain.h"

/* All that tells two addresses apart. Compared as bytes, so zero it first. */
struct rdmareg_address_key {
	struct rdmareg_address_attr attr;
	const struct ib_gid_attr *sgid; /* NULL without a global route */
	u8 dmac[ETH_ALEN];
};

/* Immutable, but for its references and its place in domain->addresses. */
struct rdmareg_address {
	struct rdmareg_member member;
	struct rdmareg_domain *domain;
	refcount_t refs;
	struct rb_node node;
	struct ib_ah *ah; /* holds key.sgid */
	struct rdmareg_address_key key;
	struct work_struct free_work;
};

/* Finds or makes the address for @key. The caller keeps its hold on the GID. */
struct rdmareg_address *
rdmareg_address_share(struct rdmareg_domain *domain,
		      const struct rdmareg_address_key *key,
		      struct rdmareg_error *err);

/* As rdmareg_address_put(), but sleeps, and the last put frees at once. */
void rdmareg_address_put_sync(struct rdmareg_address *address);

/* Any context. @grh is read only if @wc says that there is one. */
void rdmareg_sender_from_wc(struct rdmareg_sender *sender,
			    struct ib_device *device, u32 port,
			    const struct ib_wc *wc, const struct ib_grh *grh);

#endif
