// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The port of the NFS client: loading it, mounting, and its counters. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"
#include "listing.h"
#include "nfs.h"
#include "rig.h"

#define MODULE "rpcrdma"
#define PORT "ports/" MODULE ".ko"

bool nfs_port_is_built(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" PORT, rig_env("RDMAREG_MODULE_DIR"));
	return !access(path, F_OK);
}

static void nfs_stop(void)
{
	fflush(stdout);
	if (!rig_run("rig-nfs stop && rmmod " MODULE))
		fatal("cannot stop the server and unload the port");
}

void nfs_start(void)
{
	if (!access("/sys/module/" MODULE, F_OK) && !rig_run("rmmod " MODULE))
		fatal("cannot unload the stock module");
	if (!rig_run("modprobe -a sunrpc rdma_cm") ||
	    !rig_run("insmod \"$RDMAREG_MODULE_DIR/" PORT "\"") ||
	    atexit(nfs_stop) || !rig_run("rig-nfs start"))
		fatal("cannot load the port and start the server");
}

static bool is_ports_pool(struct listing listing, int i)
{
	const struct rdmareg_entry *entry = &listing.entries[i], *domain;

	if (entry->type != RDMAREG_TYPE_POOL)
		return false;
	domain = listing_domain(listing, entry->domain);
	return domain && !strcmp(domain->info.domain.owner, MODULE);
}

static struct rdmareg_pool_info sum_of_pools(void)
{
	struct listing listing = listing_take();
	struct rdmareg_pool_info sum = { 0 };

	for (int i = 0; i < listing.count; i++) {
		struct rdmareg_pool_info *pool = &listing.entries[i].info.pool;

		if (!is_ports_pool(listing, i))
			continue;
		sum.size += pool->size;
		/* The key for XDR padding lasts as long as the connection. */
		sum.in_use += pool->in_use - !!pool->in_use;
		sum.registrations += pool->registrations -
				     !!pool->registrations;
		sum.remote_invalidations += pool->remote_invalidations;
		sum.local_invalidations += pool->local_invalidations;
		sum.quarantined += pool->quarantined;
	}
	return sum;
}

void nfs_enter(void)
{
	/* No attribute expires, so a call sends only the RPCs that a test expects. */
	if (!rig_run("rm -rf " NFS_SERVER " && mkdir " NFS_SERVER
		     " && rig-nfs mount actimeo=3600 >/dev/null"))
		fatal("cannot mount the export");
}

bool nfs_leave(void)
{
	if (!rig_run("rig-nfs thaw && rig-replug && rig-nfs up"))
		return false;
	/* After a failure, the test's children take a moment to die. */
	if (!rig_run("rig-nfs umount || { sleep %d; rig-nfs umount; }",
		     2 * rig_slowdown()))
		return false;
	return eventually(!sum_of_pools().size) ||
	       complain("a pool outlived its mount");
}

struct nfs_counts nfs_counts(void)
{
	/* The columns are those of xprt_rdma_print_stats(). */
	static const char format[] =
		" xprt: rdma %*u %*u %lu %*u %*d %*u %*u %*u %*u %*u %*u %*u %lu";
	struct nfs_counts counts = { .pools = sum_of_pools() };
	FILE *file = fopen("/proc/self/mountstats", "re");
	char line[1024];

	while (file && fgets(line, sizeof(line), file)) {
		if (sscanf(line, format, &counts.connects,
			   &counts.reply_chunks) == 2) {
			fclose(file);
			return counts;
		}
	}
	fatal("no NFS mount uses RDMA");
}

struct nfs_counts nfs_counts_since(struct nfs_counts before)
{
	struct nfs_counts now = nfs_counts();

	now.pools.size -= before.pools.size;
	now.pools.registrations -= before.pools.registrations;
	now.pools.remote_invalidations -= before.pools.remote_invalidations;
	now.pools.local_invalidations -= before.pools.local_invalidations;
	now.pools.quarantined -= before.pools.quarantined;
	now.connects -= before.connects;
	now.reply_chunks -= before.reply_chunks;
	return now;
}

bool nfs_is_idle(void)
{
	return eventually(!sum_of_pools().in_use) ||
	       complain("%u MRs are still held", sum_of_pools().in_use);
}

int nfs_open(const char *directory, const char *name, int flags)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | flags, 0600);
	if (fd < 0)
		fatal("cannot open %s", path);
	return fd;
}
