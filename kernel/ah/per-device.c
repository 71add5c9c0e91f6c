// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The index of the devices that have AH caches. rdmareg_ah_devices_lock guards the
 * index, and is never held together with a device's own lock.
 */
#include <linux/slab.h>
#include <linux/xarray.h>

#include "per-device.h"

static DEFINE_MUTEX(rdmareg_ah_devices_lock);
static DEFINE_XARRAY(rdmareg_ah_devices);

/*
 * This runs under the index's lock, which a domain's last put takes. That put must not
 * wait for reclaim I/O (see per-device.h), hence GFP_NOIO.
 */
static struct rdmareg_ah_device *rdmareg_ah_device_alloc(u32 index)
{
	struct rdmareg_ah_device *ahdev = kzalloc(sizeof(*ahdev), GFP_NOIO);

	if (!ahdev)
		return NULL;
	kref_init(&ahdev->refs);
	ahdev->index = index;
	mutex_init(&ahdev->lock);
	INIT_LIST_HEAD(&ahdev->caches);
	INIT_LIST_HEAD(&ahdev->addresses);
	if (xa_insert(&rdmareg_ah_devices, index, ahdev, GFP_NOIO)) {
		kfree(ahdev);
		return NULL;
	}
	return ahdev;
}

struct rdmareg_ah_device *rdmareg_ah_device_get(struct ib_device *device)
{
	struct rdmareg_ah_device *ahdev;

	mutex_lock(&rdmareg_ah_devices_lock);
	ahdev = xa_load(&rdmareg_ah_devices, device->index);
	if (ahdev)
		kref_get(&ahdev->refs);
	else
		ahdev = rdmareg_ah_device_alloc(device->index);
	mutex_unlock(&rdmareg_ah_devices_lock);
	return ahdev;
}

struct rdmareg_ah_device *rdmareg_ah_device_next(unsigned long *index,
						 unsigned long last)
{
	struct rdmareg_ah_device *ahdev;

	mutex_lock(&rdmareg_ah_devices_lock);
	ahdev = xa_find(&rdmareg_ah_devices, index, last, XA_PRESENT);
	if (ahdev)
		kref_get(&ahdev->refs);
	mutex_unlock(&rdmareg_ah_devices_lock);
	return ahdev;
}

static void rdmareg_ah_device_release(struct kref *refs)
{
	struct rdmareg_ah_device *ahdev =
		container_of(refs, struct rdmareg_ah_device, refs);

	xa_erase(&rdmareg_ah_devices, ahdev->index);
	kfree(ahdev);
}

void rdmareg_ah_device_put(struct rdmareg_ah_device *ahdev)
{
	mutex_lock(&rdmareg_ah_devices_lock);
	kref_put(&ahdev->refs, rdmareg_ah_device_release);
	mutex_unlock(&rdmareg_ah_devices_lock);
}
