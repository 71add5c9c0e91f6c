// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Works around RDMAREG_QUIRK_LOSES_MADS. destroyers_lock guards the list of tasks that
 * are destroying an id, and is never held across a wait.
 *
 * rdma_destroy_id(), and with it a device's removal, waits with no limit until the
 * id's MADs have completed. Older rxe can lose a MAD that is queued behind one whose
 * send fails. So ids on a link that is down are destroyed one at a time on each device.
 */
#include <linux/completion.h>
#include <linux/list.h>
#include <linux/spinlock.h>

#include "../base/domain.h"
#include "../base/gid.h"
#include "rxe-disconnect.h"

/* A task that destroys an id. The first on the list for each device goes ahead. */
struct id_destroyer {
	struct list_head node;
	const struct ib_device *device; /* only compared, since it may be gone */
	struct completion is_first;
};

static LIST_HEAD(destroyers);
static DEFINE_SPINLOCK(destroyers_lock);

bool rdmareg_cm_may_lose_mads(const struct rdmareg_domain *domain,
			      const struct rdma_cm_id *id)
{
	/* rdma_cm may be setting the GID now. Once set, it lasts as long as the id. */
	const struct ib_gid_attr *gid =
		READ_ONCE(id->route.addr.dev_addr.sgid_attr);
	u32 quirks;

	if (!gid)
		return false;
	quirks = domain ? domain->dev->quirks :
			  rdmareg_quirks_lookup(gid->device);
	return (quirks & RDMAREG_QUIRK_LOSES_MADS) && !rdmareg_gid_is_up(gid);
}

static struct id_destroyer *first_destroyer(const struct ib_device *device)
{
	struct id_destroyer *destroyer;

	lockdep_assert_held(&destroyers_lock);

	list_for_each_entry(destroyer, &destroyers, node)
		if (destroyer->device == device)
			return destroyer;
	return NULL;
}

static void destroy_id_serialized(struct rdma_cm_id *id)
{
	struct id_destroyer self = { .device = id->device }, *other;

	init_completion(&self.is_first);
	spin_lock(&destroyers_lock);
	other = first_destroyer(self.device);
	list_add_tail(&self.node, &destroyers);
	spin_unlock(&destroyers_lock);
	if (other)
		wait_for_completion(&self.is_first);

	rdma_destroy_id(id);

	spin_lock(&destroyers_lock);
	list_del(&self.node);
	other = first_destroyer(self.device);
	if (other)
		complete(&other->is_first);
	spin_unlock(&destroyers_lock);
}

void rdmareg_cm_destroy_id(const struct rdmareg_domain *domain,
			   struct rdma_cm_id *id)
{
	if (rdmareg_cm_may_lose_mads(domain, id))
		destroy_id_serialized(id);
	else
		rdma_destroy_id(id);
}
