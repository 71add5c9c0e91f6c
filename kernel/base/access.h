/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_ACCESS_H
#define RDMAREG_BASE_ACCESS_H

#include <linux/rdmareg.h>

#include "device.h"

#define RDMAREG_ACCESS_REMOTE                                       \
	(RDMAREG_ACCESS_REMOTE_READ | RDMAREG_ACCESS_REMOTE_WRITE | \
	 RDMAREG_ACCESS_REMOTE_ATOMIC)
/* The rights are what a key enforces. The other flags say how the MR is made. */
#define RDMAREG_ACCESS_RIGHTS \
	(RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_REMOTE)

/* Refuses invalid combinations, and flags that a device with @device_flags lacks. */
int rdmareg_access_check(unsigned int access, u32 device_flags,
			 struct rdmareg_error *err);
/*
 * As rdmareg_access_check(), but also refuses every flag that is not a right.
 * Pools, spans and arenas take only rights.
 */
int rdmareg_rights_check_flags(unsigned int access, u32 device_flags,
			       struct rdmareg_error *err);
/* Likewise, with the flags of @dev. */
int rdmareg_rights_check(unsigned int access, const struct rdmareg_device *dev,
			 struct rdmareg_error *err);
/* Returns a mask in which bit n is set if rdmareg_rights_check() accepts n. */
u16 rdmareg_valid_rights(const struct rdmareg_device *dev);

#endif
