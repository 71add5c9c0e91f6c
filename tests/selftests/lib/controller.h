/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_CONTROLLER_H
#define SELFTESTS_CONTROLLER_H

#include <stdbool.h>

/* A controller is known by its instance: N for /dev/nvmeN. */

/* A namespace, as one controller has it. */
struct nvme_disk {
	char name[32]; /* of the disk, and of its attach point */
	char device[40];
	/* The directory of the request queue's disk, which multipath hides. */
	char path[96];
};

/*
 * Connects to the rig's target. @options are those of /dev/nvme-fabrics; they add
 * to the defaults or override them. Returns the instance or a negative errno.
 */
int controller_connect(const char *options);
/* Deletes every controller, and waits until their instances are free. */
bool controllers_delete(void);

bool controller_exists(int controller);
bool controller_is_live(int controller);
/* Returns once the controller is live again, or has failed to become so. */
bool controller_reset(int controller);
/* Only starts the scan. */
void controller_rescan(int controller);

/* False until the kernel has found the namespace and read its partition table. */
bool controller_has(int controller, unsigned int nsid, struct nvme_disk *ns);

/* Sets how long admin commands and Connect may take; 0 is the kernel's default. */
void controller_set_admin_timeout(int seconds);

#endif
