/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_NFS_H
#define SELFTESTS_NFS_H

#include <stdbool.h>
#include <sys/types.h>

#include <rdmareg.h>

/* One directory, as the client sees it and as the server does. */
#define NFS_CLIENT "/run/rig-nfs/mount/test"
#define NFS_SERVER "/run/rig-nfs/export/test"

struct nfs_counts {
	/* What RPCs did with the port's pools, which end with their connection. */
	struct rdmareg_pool_info pools;
	/* The transport's own counts, which last as long as the mount. */
	unsigned long connects;
	unsigned long reply_chunks;
};

bool nfs_port_is_built(void);
/* Loads the port and starts the server, until the program exits. */
void nfs_start(void);
/* Mounts the export, in which the test's directory is empty. */
void nfs_enter(void);
/* Brings back the device and the server, and unmounts; false if a pool remains. */
bool nfs_leave(void);

struct nfs_counts nfs_counts(void);
/* The growth of each count since @before; in_use is the present value. */
struct nfs_counts nfs_counts_since(struct nfs_counts before);
/* Waits until no RPC holds an MR. */
bool nfs_is_idle(void);

int nfs_open(const char *directory, const char *name, int flags);

#endif
