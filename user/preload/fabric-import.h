/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The ABI by which libfabric 1.13 and later import a memory monitor. It is declared
 * here because a system with older headers, as Ubuntu 22.04 has, runs programs that
 * bring a newer libfabric of their own. Newer headers check these declarations.
 */
#ifndef RDMAREG_PRELOAD_FABRIC_IMPORT_H
#define RDMAREG_PRELOAD_FABRIC_IMPORT_H

#include <stdbool.h>
#include <stddef.h>

#include <rdma/fabric.h>

#define MONITOR_CLASS 23

struct monitor;

/* What libfabric calls. */
struct monitor_ops {
	size_t size;
	int (*start)(struct monitor *self);
	void (*stop)(struct monitor *self);
	int (*subscribe)(struct monitor *self, const void *addr, size_t len);
	void (*unsubscribe)(struct monitor *self, const void *addr, size_t len);
	bool (*valid)(struct monitor *self, const void *addr, size_t len);
};

/* What we call. libfabric supplies it during the import. */
struct notify_ops {
	size_t size;
	void (*notify)(struct monitor *self, const void *addr, size_t len);
};

struct monitor {
	struct fid fid;
	struct monitor_ops *export_ops;
	struct notify_ops *import_ops;
};

typedef int open_fn(uint32_t version, const char *name, void *attr,
		    size_t attr_len, uint64_t flags, struct fid **fid,
		    void *context);

#if FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) >= FI_VERSION(1, 13)
#include <rdma/fi_ext.h>

#define SAME_PLACE(ours, theirs, member)                        \
	_Static_assert(offsetof(struct ours, member) ==         \
			       offsetof(struct theirs, member), \
		       "libfabric has moved " #member)

SAME_PLACE(monitor_ops, fi_ops_mem_monitor, start);
SAME_PLACE(monitor_ops, fi_ops_mem_monitor, stop);
SAME_PLACE(monitor_ops, fi_ops_mem_monitor, subscribe);
SAME_PLACE(monitor_ops, fi_ops_mem_monitor, unsubscribe);
SAME_PLACE(monitor_ops, fi_ops_mem_monitor, valid);
SAME_PLACE(notify_ops, fi_ops_mem_notify, notify);
SAME_PLACE(monitor, fid_mem_monitor, export_ops);
SAME_PLACE(monitor, fid_mem_monitor, import_ops);
_Static_assert(MONITOR_CLASS == FI_CLASS_MEM_MONITOR,
	       "libfabric has renumbered its classes");
#endif

#endif
