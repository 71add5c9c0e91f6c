// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Protection domains, which can outlive the struct rdmareg_domain that made them.
 *
 * A device that has failed may refuse to deregister an MR. The PD of such an
 * MR is an orphan. Freeing the PD would give its number, and so access to the MR,
 * to another user of the device. So an orphan is kept until the device is removed,
 * when ib_core expects every PD to be gone.
 */
#include <linux/module.h>
#include <linux/slab.h>

#include "pd.h"

static DEFINE_MUTEX(orphans_lock);
static LIST_HEAD(orphans);

struct rdmareg_pd *rdmareg_pd_alloc(struct ib_device *device, const char *name,
				    u32 number)
{
	size_t size = strlen(name) + sizeof(":4294967295");
	struct rdmareg_pd *owner;
	struct ib_pd *pd;

	owner = kzalloc(struct_size(owner, label, size), GFP_KERNEL_ACCOUNT);
	if (!owner)
		return ERR_PTR(-ENOMEM);
	if (number)
		snprintf(owner->label, size, "%s:%u", name, number);
	else
		strscpy(owner->label, name, size);

	pd = __ib_alloc_pd(device, 0, owner->label);
	if (IS_ERR(pd)) {
		kfree(owner);
		return ERR_CAST(pd);
	}
	owner->pd = pd;
	return owner;
}

void rdmareg_pd_keep_for_qp(struct rdmareg_pd *owner, int error)
{
	ibdev_err_ratelimited(owner->pd->device,
			      "rdmareg: a QP cannot be destroyed (%d)\n",
			      error);
	WRITE_ONCE(owner->has_lost_qp, true);
	__module_get(THIS_MODULE);
}

void rdmareg_pd_free(struct rdmareg_pd *owner)
{
	if (READ_ONCE(owner->has_lost_qp))
		return;
	if (!atomic_read(&owner->pd->usecnt) &&
	    !ib_dealloc_pd_user(owner->pd, NULL)) {
		kfree(owner);
		return;
	}
	mutex_lock(&orphans_lock);
	list_add(&owner->node, &orphans);
	mutex_unlock(&orphans_lock);
}

void rdmareg_pd_free_orphans(struct ib_device *device)
{
	struct rdmareg_pd *owner, *next;
	LIST_HEAD(leaving);

	mutex_lock(&orphans_lock);
	list_for_each_entry_safe(owner, next, &orphans, node)
		if (owner->pd->device == device)
			list_move(&owner->node, &leaving);
	mutex_unlock(&orphans_lock);

	/* A PD that the driver will not free still points to its label. */
	list_for_each_entry_safe(owner, next, &leaving, node)
		if (!ib_dealloc_pd_user(owner->pd, NULL))
			kfree(owner);
}
