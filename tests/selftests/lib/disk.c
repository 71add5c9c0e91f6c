// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The sample NVMe-oF host: loading it, its counters, and direct I/O. */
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
#include "target.h"

#define MODULE "rdmareg_nvme"

int disk_load_exactly(const char *parameters)
{
	char path[PATH_MAX];
	int fd, ret;

	snprintf(path, sizeof(path), "%s/" MODULE ".ko",
		 rig_env("RDMAREG_MODULE_DIR"));
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		fatal("cannot open %s", path);
	ret = syscall(SYS_finit_module, fd, parameters, 0) ? -errno : 0;
	close(fd);
	return ret;
}

int disk_load(const char *parameters)
{
	char all[1024];

	snprintf(all, sizeof(all), "traddr=%s trsvcid=4420 nqn=%s %s",
		 rig_env("RDMAREG_TEST_IP"), TARGET_NQN, parameters);
	return disk_load_exactly(all);
}

int disk_unload(void)
{
	return syscall(SYS_delete_module, MODULE, O_NONBLOCK) ? -errno : 0;
}

/* Valid until the next call. */
static char *first_line(const char *path)
{
	FILE *file = fopen(path, "re");
	static char line[512];

	if (!file || !fgets(line, sizeof(line), file))
		fatal("cannot read %s", path);
	fclose(file);
	return line;
}

bool disk_is_live(void)
{
	return !strcmp(first_line(DISK_DEBUG "state"), "live\n");
}

long disk_reconnects(void)
{
	return strtol(first_line(DISK_DEBUG "reconnects"), NULL, 10);
}

int disk_log_open(void)
{
	int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (log < 0 || lseek(log, 0, SEEK_END))
		fatal("cannot follow the kernel's log");
	return log;
}

bool disk_logged(int log, const char *word)
{
	bool found = false;
	char record[2048];
	ssize_t length;

	while ((length = read(log, record, sizeof(record) - 1)) > 0) {
		record[length] = '\0';
		found |= strstr(record, MODULE) && strstr(record, word);
	}
	return found || complain("the log does not mention '%s'", word);
}

long block_stat(const char *device, int field)
{
	char path[PATH_MAX], *next;
	long value = 0;

	snprintf(path, sizeof(path), "/sys/block%s/stat", strrchr(device, '/'));
	for (next = first_line(path); field; field--)
		value = strtol(next, &next, 10);
	return value;
}

static bool is_drivers(struct listing listing, int i, enum rdmareg_type type)
{
	const struct rdmareg_entry *entry = &listing.entries[i];

	return entry->type == type &&
	       !strcmp(listing_domain(listing, entry->domain)->info.domain.owner,
		       MODULE);
}

int disk_objects(enum rdmareg_type type)
{
	struct listing listing = listing_take();
	int count = 0;

	for (int i = 0; i < listing.count; i++)
		count += is_drivers(listing, i, type);
	return count;
}

struct rdmareg_pool_info disk_counters(void)
{
	struct listing listing = listing_take();
	struct rdmareg_pool_info sum = { 0 };

	for (int i = 0; i < listing.count; i++) {
		struct rdmareg_pool_info *pool = &listing.entries[i].info.pool;

		if (!is_drivers(listing, i, RDMAREG_TYPE_POOL))
			continue;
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

static unsigned int leases(void)
{
	struct listing listing = listing_take();
	unsigned int sum = 0;

	for (int i = 0; i < listing.count; i++)
		if (is_drivers(listing, i, RDMAREG_TYPE_SPAN))
			sum += listing.entries[i].info.span.leases;
	return sum;
}

bool disk_is_idle(void)
{
	return eventually(!disk_counters().in_use && !leases()) ||
	       complain("%u MRs and %u leases are still held",
			disk_counters().in_use, leases());
}

struct rdmareg_span *disk_attach(void *addr, size_t length, uint32_t flags)
{
	struct rdmareg_driver *driver = rdmareg_driver_open(DISK_NAME);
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
