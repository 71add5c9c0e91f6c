// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Ending an rdma_cm id whose link may be gone.
 *
 * rdma_destroy_id(), and so a device's removal, waits with no limit until an id's
 * messages have completed. Older rxe can strand one if two are queued when a
 * send fails, so there the ids of a dead link say goodbye one at a time.
 */
#include <linux/mutex.h>

#include "../base/device.h"
#include "../base/gid.h"
#include "goodbye.h"

static DEFINE_MUTEX(goodbye_lock); /* outside rdma_cm's locks */

bool rdmareg_cm_must_take_turns(const struct rdma_cm_id *id)
{
	/* Perhaps set just now, and then held until the id is destroyed. */
	const struct ib_gid_attr *gid =
		READ_ONCE(id->route.addr.dev_addr.sgid_attr);

	return gid &&
	       (rdmareg_quirks_lookup(gid->device) &
		RDMAREG_QUIRK_LOSES_MADS) &&
	       !rdmareg_gid_is_up(gid);
}

void rdmareg_cm_disconnect(struct rdma_cm_id *id)
{
	/* It does not wait for its message, so it could not take a turn. */
	if (!rdmareg_cm_must_take_turns(id))
		rdma_disconnect(id);
}

void rdmareg_cm_destroy(struct rdma_cm_id *id)
{
	if (!rdmareg_cm_must_take_turns(id)) {
		rdma_destroy_id(id);
		return;
	}
	mutex_lock(&goodbye_lock);
	rdma_destroy_id(id);
	mutex_unlock(&goodbye_lock);
}
