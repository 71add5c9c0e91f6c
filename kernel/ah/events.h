/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_AH_EVENTS_H
#define RDMAREG_AH_EVENTS_H

#include "address.h"
#include "per-device.h"

/* Registers the AH, so that network events can mark it stale. This call sleeps. */
void rdmareg_ah_events_add(struct rdmareg_ah_device *ahdev,
			   struct rdmareg_address *address);
/* The caller holds the lock of the AH's struct rdmareg_ah_device. */
void rdmareg_ah_events_remove(struct rdmareg_address *address);

int rdmareg_ah_events_init(void);
void rdmareg_ah_events_exit(void);

#endif
