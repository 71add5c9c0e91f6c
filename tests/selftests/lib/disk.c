// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A disk of the port of nvme-rdma: its connection, its counters, direct I/O. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "buffer.h"
#include "check.h"
#include "disk.h"
#include "listing.h"
#include "rig.h"

#define CLIENT "nvme-rdma"
/* The kernel's own module has the same name, but not this parameter. */
#define REMOTE_INV "/sys/module/nvme_rdma/parameters/remote_inv"

struct nvme_disk disk;
int disk_controller;

/* The host counts none of these, but it logs each. */
static struct {
	int fd;
	long reconnects, timeouts, map_failures;
} logged = { .fd = -1 };

void disk_load(void)
{
	if (access(REMOTE_INV, F_OK) &&
	    !rig_run("rig-nvmet host \"$RDMAREG_MODULE_DIR/ports/nvme-rdma.ko\""))
		fatal("cannot load the port of nvme-rdma");
}

int disk_unload(void)
{
	return syscall(SYS_delete_module, "nvme_rdma", O_NONBLOCK) ? -errno : 0;
}

void disk_use_remote_invalidation(bool remote)
{
	rig_write(REMOTE_INV, remote ? "Y" : "N");
}

static void follow_log(void)
{
	if (logged.fd < 0)
		logged.fd = open("/dev/kmsg",
				 O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (logged.fd < 0 || lseek(logged.fd, 0, SEEK_END))
		fatal("cannot follow the kernel's log");
	logged.reconnects = 0;
	logged.timeouts = 0;
	logged.map_failures = 0;
}

static void read_log(void)
{
	char record[2048];
	ssize_t length;

	while ((length = read(logged.fd, record, sizeof(record) - 1)) > 0) {
		record[length] = '\0';
		if (!strstr(record, ";nvme nvme"))
			continue;
		logged.reconnects += !!strstr(record,
					      "Successfully reconnected");
		logged.map_failures += !!strstr(record, "Failed to map data");
		logged.timeouts += strstr(record, "QID") &&
				   strstr(record, "timeout");
	}
}

long disk_reconnects(void)
{
	read_log();
	return logged.reconnects;
}

long disk_timeouts(void)
{
	read_log();
	return logged.timeouts;
}

long disk_map_failures(void)
{
	read_log();
	return logged.map_failures;
}

bool disk_appears(int controller, unsigned int nsid, struct nvme_disk *ns)
{
	if (!eventually(controller_has(controller, nsid, ns)))
		return complain("nvme%d has no namespace %u", controller, nsid);
	/* An iWARP device gets no attach point. */
	if (!strncmp(rig_device(), "siw", 3))
		return true;
	return eventually(disk_has_attach_point(ns->name)) ||
	       complain("%s has no attach point", ns->name);
}

bool disk_adopt(int controller)
{
	follow_log();
	disk_controller = controller;
	return disk_appears(controller, 1, &disk);
}

int disk_connect(const char *options)
{
	int controller = controller_connect(options);

	if (controller < 0)
		return controller;
	return disk_adopt(controller) ? 0 : -ENODEV;
}

bool disk_disconnect(void)
{
	return controllers_delete() &&
	       (eventually(!disk_objects(RDMAREG_TYPE_DOMAIN)) ||
		complain("a domain outlived its controller"));
}

bool disk_is_live(void)
{
	return controller_is_live(disk_controller);
}

void disk_tune(const char *name, int value)
{
	char path[PATH_MAX], text[16];

	snprintf(path, sizeof(path), "%s/queue/%s", disk.path, name);
	snprintf(text, sizeof(text), "%d", value);
	rig_write(path, text);
}

long block_stat(const char *dir, int field)
{
	char path[PATH_MAX], line[512], *next = line;
	long value = 0;
	FILE *file;

	snprintf(path, sizeof(path), "%s/stat", dir);
	file = fopen(path, "re");
	if (!file || !fgets(line, sizeof(line), file))
		fatal("cannot read %s", path);
	fclose(file);
	for (; field; field--)
		value = strtol(next, &next, 10);
	return value;
}

static bool is_drivers(struct listing listing, int i, enum rdmareg_type type)
{
	const struct rdmareg_entry *entry = &listing.entries[i];

	return entry->type == type &&
	       !strcmp(listing_domain(listing, entry->domain)->info.domain.owner,
		       CLIENT);
}

int disk_objects(enum rdmareg_type type)
{
	struct listing listing = listing_take();
	int count = 0;

	for (int i = 0; i < listing.count; i++)
		count += is_drivers(listing, i, type);
	return count;
}

/* A listing has a domain's pools in the order in which they were made. */
struct rdmareg_pool_info disk_pool(int queue)
{
	struct listing listing = listing_take();

	for (int i = 0, left = queue; i < listing.count; i++)
		if (is_drivers(listing, i, RDMAREG_TYPE_POOL) && !left--)
			return listing.entries[i].info.pool;
	fatal("queue %d has no pool", queue);
}

struct rdmareg_pool_info disk_counters(void)
{
	struct listing listing = listing_take();
	struct rdmareg_pool_info sum = { 0 };
	uint32_t domain = 0;

	for (int i = 0; i < listing.count; i++) {
		struct rdmareg_pool_info *pool = &listing.entries[i].info.pool;

		if (!is_drivers(listing, i, RDMAREG_TYPE_POOL))
			continue;
		/* A domain's first pool is that of the admin queue. */
		if (listing.entries[i].domain != domain) {
			domain = listing.entries[i].domain;
			continue;
		}
		sum.size += pool->size;
		sum.in_use += pool->in_use;
		sum.low_water += pool->low_water;
		sum.registrations += pool->registrations;
		sum.remote_invalidations += pool->remote_invalidations;
		sum.local_invalidations += pool->local_invalidations;
		sum.quarantined += pool->quarantined;
		sum.span_hits += pool->span_hits;
	}
	return sum;
}

struct rdmareg_pool_info disk_counters_since(struct rdmareg_pool_info before)
{
	struct rdmareg_pool_info now = disk_counters();

	now.registrations -= before.registrations;
	now.remote_invalidations -= before.remote_invalidations;
	now.local_invalidations -= before.local_invalidations;
	now.quarantined -= before.quarantined;
	now.span_hits -= before.span_hits;
	return now;
}

static unsigned int keys_in_use(void)
{
	struct listing listing = listing_take();
	unsigned int sum = 0;

	for (int i = 0; i < listing.count; i++) {
		if (is_drivers(listing, i, RDMAREG_TYPE_SPAN))
			sum += listing.entries[i].info.span.leases;
		if (is_drivers(listing, i, RDMAREG_TYPE_POOL))
			sum += listing.entries[i].info.pool.in_use;
	}
	return sum;
}

bool disk_is_idle(void)
{
	return eventually(!keys_in_use()) ||
	       complain("%u MRs and leases are still held", keys_in_use());
}

bool disk_has_attach_point(const char *name)
{
	struct listing listing = listing_take();

	for (int i = 0; i < listing.count; i++)
		if (is_drivers(listing, i, RDMAREG_TYPE_ATTACH_POINT) &&
		    !strcmp(listing.entries[i].info.attach_point.name, name))
			return true;
	return false;
}

struct rdmareg_span *disk_attach_to(const char *name, void *addr, size_t length,
				    uint32_t flags)
{
	struct rdmareg_driver *driver = rdmareg_driver_open(name);
	struct rdmareg_span_attr attr = {
		.size = sizeof(attr),
		.flags = flags,
		.addr = addr,
		.length = length,
	};
	struct rdmareg_span *span;

	span = driver ? rdmareg_span_attach_attr(driver, &attr) : NULL;
	if (!span)
		fatal("%s", rdmareg_last_error());
	rdmareg_driver_close(driver);
	return span;
}

struct rdmareg_span *disk_attach(void *addr, size_t length, uint32_t flags)
{
	return disk_attach_to(disk.name, addr, length, flags);
}

int direct_open(const char *path)
{
	int fd = open(path, O_RDWR | O_DIRECT | O_CLOEXEC);

	if (fd < 0)
		fatal("cannot open %s", path);
	return fd;
}

static bool moved(const char *verb, ssize_t done, size_t length, off_t offset)
{
	return done == (ssize_t)length ||
	       complain("%s %zu bytes at %lld gave %s", verb, length,
			(long long)offset,
			done < 0 ? strerrorname_np(errno) : "a short count");
}

bool direct_write(int fd, const void *buf, size_t length, off_t offset)
{
	ssize_t done = pwrite(fd, buf, length, offset);

	return moved("writing", done, length, offset);
}

bool direct_read(int fd, void *buf, size_t length, off_t offset)
{
	ssize_t done = pread(fd, buf, length, offset);

	return moved("reading", done, length, offset);
}

bool device_holds(const char *path, size_t length, off_t offset,
		  unsigned int seed)
{
	uint8_t *buf = buffer_reserve(length);
	int fd = direct_open(path);
	bool holds = direct_read(fd, buf, length, offset) &&
		     pattern_matches(buf, length, seed);

	close(fd);
	buffer_free(buf, length);
	return holds;
}
