/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_AH_PER_DEVICE_H
#define RDMAREG_AH_PER_DEVICE_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <rdma/ib_verbs.h>

/* What the AH caches of all domains on one device share. */
struct rdmareg_ah_device {
	struct kref refs;
	u32 index; /* of the ib_device */
	/*
	 * This lock guards both lists, and is held while an AH is destroyed. So a task
	 * that holds it knows that every evicted AH has freed its place on the device.
	 *
	 * No reclaim I/O under this lock. A domain's last put takes it, and a storage
	 * driver may put its domain to recover the disk that the I/O would wait for.
	 */
	struct mutex lock;
	struct list_head caches;
	struct list_head addresses;
};

/* Finds or allocates the state of @device. Returns NULL if there is no memory. */
struct rdmareg_ah_device *rdmareg_ah_device_get(struct ib_device *device);
/* Gets the state with the lowest index from *@index to @last, or returns NULL. */
struct rdmareg_ah_device *rdmareg_ah_device_next(unsigned long *index,
						 unsigned long last);
void rdmareg_ah_device_put(struct rdmareg_ah_device *ahdev);

#endif
