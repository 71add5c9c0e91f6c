/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_DISK_H
#define SELFTESTS_DISK_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <rdmareg.h>

#define DISK_NAME "rrnvme0"
#define DISK "/dev/" DISK_NAME
#define DISK_DEBUG "/sys/kernel/debug/rdmareg_nvme/"
#define DISK_MOUNT "/tmp/disk"
#define SECTOR ((size_t)512)

/* These return 0 or a negative errno. */
int disk_load_exactly(const char *parameters);
int disk_unload(void);
/* Connects to the target; @parameters add to the address or override it. */
int disk_load(const char *parameters);

bool disk_is_live(void);
long disk_reconnects(void);
/* Whether the driver has logged @word since @log was opened or last asked. */
int disk_log_open(void);
bool disk_logged(int log, const char *word);
/* A field of /sys/block/NAME/stat, counted from 1. */
long block_stat(const char *device, int field);

/* The sum over the disk's pools. Those of a new connection start at zero. */
struct rdmareg_pool_info disk_counters(void);
/* The same sum, minus the counts in @before. */
struct rdmareg_pool_info disk_counters_since(struct rdmareg_pool_info before);
/* Waits until no I/O holds an MR or a lease. */
bool disk_is_idle(void);
/* How many objects of a type the driver has. */
int disk_objects(enum rdmareg_type type);

struct rdmareg_span *disk_attach(void *addr, size_t length, uint32_t flags);

int direct_open(const char *path);
bool direct_write(int fd, const void *buf, size_t length, off_t offset);
bool direct_read(int fd, void *buf, size_t length, off_t offset);
/* Whether a device has that pattern at that offset. */
bool device_holds(const char *path, size_t length, off_t offset,
		  unsigned int seed);

#endif
