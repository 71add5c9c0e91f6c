/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_ACCESS_H
#define RDMAREG_CORE_ACCESS_H

#include <linux/rdmareg.h>

#define RDMAREG_ACCESS_REMOTE                                       \
	(RDMAREG_ACCESS_REMOTE_READ | RDMAREG_ACCESS_REMOTE_WRITE | \
	 RDMAREG_ACCESS_REMOTE_ATOMIC)
/* What a key enforces; the other flags say how it is made. */
#define RDMAREG_ACCESS_RIGHTS \
	(RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_REMOTE)

/* Refuses what makes no sense, or what a device with @device_flags lacks. */
int rdmareg_access_check(unsigned int access, u32 device_flags,
			 struct rdmareg_error *err);
/* As above, for pools and spans, which take nothing but rights. */
int rdmareg_rights_check(unsigned int access, struct ib_device *device,
			 struct rdmareg_error *err);
/* Bit n is set if that would accept the rights n. */
u16 rdmareg_valid_rights(struct ib_device *device);

#endif
