/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_AH_HANDLE_H
#define RDMAREG_AH_HANDLE_H

#include "address.h"
#include "per-device.h"

/*
 * Creates the ib_ah for @address, whose domain, request, path and trim_work are set,
 * and registers the AH with its domain and with events.c. The caller must still put
 * its own reference to path.sgid.
 */
int rdmareg_ah_create(struct rdmareg_ah_device *ahdev,
		      struct rdmareg_address *address,
		      struct rdmareg_error *err);
/* Undoes rdmareg_ah_create(), under the lock of the same @ahdev. */
void rdmareg_ah_destroy(struct rdmareg_ah_device *ahdev,
			struct rdmareg_address *address);

#endif
