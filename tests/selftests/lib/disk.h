/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_DISK_H
#define SELFTESTS_DISK_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <rdmareg.h>

#include "controller.h"

#define DISK_MOUNT "/tmp/disk"
#define SECTOR ((size_t)512)

/* The first namespace of the controller that disk_connect() made. */
extern struct nvme_disk disk;
extern int disk_controller;

/* Makes the port of nvme-rdma the guest's NVMe-oF host, unless it is already. */
void disk_load(void);
/* Returns 0 or a negative errno. */
int disk_unload(void);
/* Whether I/O from now on asks the target to invalidate. */
void disk_use_remote_invalidation(bool remote);

/* controller_connect(), and then disk_adopt(). Returns 0 or a negative errno. */
int disk_connect(const char *options);
/* Waits for the controller's first namespace, and makes that the disk. */
bool disk_adopt(int controller);
/* Waits for a namespace and its attach point. */
bool disk_appears(int controller, unsigned int nsid, struct nvme_disk *ns);
/* Deletes every controller, and checks that the driver keeps no domain. */
bool disk_disconnect(void);

bool disk_is_live(void);
/* How often a controller has recovered from an error since disk_adopt(). */
long disk_reconnects(void);
/* The same for requests that timed out. */
long disk_timeouts(void);
/* The same for requests that could not be given a key. */
long disk_map_failures(void);

/* Writes a file of the disk's request queue in sysfs. */
void disk_tune(const char *name, int value);
/* A field, counted from 1, of the file "stat" in a disk's directory. */
long block_stat(const char *dir, int field);

/*
 * The pool of one of the disk's queues; 0 is the admin queue, and poll queues
 * come last. Those of a new connection start at zero.
 */
struct rdmareg_pool_info disk_pool(int queue);
/* The sum over the pools of the I/O queues. */
struct rdmareg_pool_info disk_counters(void);
/* The same sum, minus the counts in @before. */
struct rdmareg_pool_info disk_counters_since(struct rdmareg_pool_info before);
/* Waits until no I/O holds an MR or a lease. */
bool disk_is_idle(void);
/* How many objects of a type the driver has. */
int disk_objects(enum rdmareg_type type);

bool disk_has_attach_point(const char *name);
struct rdmareg_span *disk_attach_to(const char *name, void *addr, size_t length,
				    uint32_t flags);
struct rdmareg_span *disk_attach(void *addr, size_t length, uint32_t flags);

int direct_open(const char *path);
/* These move exactly @length bytes, to or from any file. */
bool direct_write(int fd, const void *buf, size_t length, off_t offset);
bool direct_read(int fd, void *buf, size_t length, off_t offset);
/* Whether a device has that pattern at that offset. */
bool device_holds(const char *path, size_t length, off_t offset,
		  unsigned int seed);

#endif
