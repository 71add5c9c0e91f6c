/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The contract between the parts of /dev/rdmareg.
 *
 * A handle owns one reference to its object, and an ioctl takes another while
 * it runs. So destroying a handle or removing its device never waits for an
 * ioctl: it closes the object, which ends waits on it, and drops its reference.
 */
#ifndef RDMAREG_DEV_DEV_H
#define RDMAREG_DEV_DEV_H

#include <linux/fs.h>
#include <linux/rdmareg.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>
#include <linux/wait.h>
#include <linux/xarray.h>

#include "../base/charge.h"
#include "../base/error.h"

struct rdmareg_ended;
struct rdmareg_handle;

/* One open of the device. */
struct rdmareg_file {
	struct mm_struct *mm; /* the only one that may use it */
	struct rdmareg_account *account; /* pays for what has no domain */
	struct xarray handles; /* its lock also guards their fields */
	unsigned int endpoints; /* under that lock */
	struct mutex unplug_lock; /* held while a removal empties handles */
	struct rdmareg_ended *ended; /* set once, if at all */
	wait_queue_head_t poll;
	spinlock_t ready_lock; /* guards ready; interrupt-safe */
	struct list_head ready; /* the endpoints that may be ready */
	refcount_t refs; /* the descriptor's, a removal's and a listing's */
	u32 id; /* among all opens */

	/* Who opened it. */
	struct pid *pid;
	kuid_t uid;
	char comm[TASK_COMM_LEN];
};

/* An endpoint's place in its open's list of those that may be ready. */
struct rdmareg_readiness {
	struct rdmareg_file *file;
	struct list_head node;
};

/* What one handle stands for, in fdinfo. */
struct rdmareg_usage {
	enum rdmareg_type type; /* 0 if its object went with the device */
	u32 domain; /* 0 if it has none */
	char device[RDMAREG_NAME_MAX];
	u64 pinned;
	u64 charged;
};

/* How the handle table treats one type of object. */
struct rdmareg_kind {
	enum rdmareg_type type;
	/* Under a spinlock. */
	void (*get)(void *object);
	/* May sleep. */
	void (*put)(void *object);
	/* Optional, under a spinlock: adds what the object pins and is charged. */
	void (*usage)(void *object, struct rdmareg_usage *usage);
	/* Optional: hears that its handle is about to put it. */
	void (*disown)(void *object);
	/* Optional: kills keys that other references would keep alive. */
	int (*revoke)(void *object, struct rdmareg_error *err);
	/*
	 * Endpoints alone have these. After close, which may sleep, waits end
	 * and the file is not notified. events runs under a spinlock.
	 */
	void (*close)(void *object);
	u32 (*events)(void *object);
};

/* An object with a reference, for rdmareg_ref_put(). */
struct rdmareg_ref {
	const struct rdmareg_kind *kind;
	void *object;
};

/* One ioctl. When the handler runs, the header is checked and looked up. */
struct rdmareg_call {
	struct rdmareg_file *file;
	void *cmd; /* a copy; written back if the command has outputs */
	struct rdmareg_ref target; /* what the header's handle names */
	struct rdmareg_handle *created; /* the newest of a chain */
	struct rdmareg_error err;
	bool restart; /* after a signal handler that has SA_RESTART */
};

#define RDMAREG_TYPE_BIT(type) BIT(RDMAREG_TYPE_##type)

/* file.c */
extern struct rdmareg_client rdmareg_dev_client;
int rdmareg_dev_init(void);
void rdmareg_dev_exit(void);
/* Holds the first open from *@id on, which may be closing. Its put sleeps. */
struct rdmareg_file *rdmareg_file_next(unsigned long *id);
void rdmareg_file_put(struct rdmareg_file *file);
/* The state of @filp, if the current process opened the device as that. */
struct rdmareg_file *rdmareg_file_of(struct file *filp, int fd,
				     struct rdmareg_error *err);
/* For struct rdmareg_notify, with a struct rdmareg_file as the context. */
void rdmareg_file_notify(void *file);

/* handle.c */
int rdmareg_handle_get(struct rdmareg_file *file, u32 id, unsigned int types,
		       struct rdmareg_ref *ref, struct rdmareg_error *err);
void rdmareg_ref_put(struct rdmareg_ref *ref);
/*
 * A constructor reserves a handle, makes the object, and gives it to the handle
 * with its reference. The dispatcher then commits, or on any failure undoes it
 * all. The object, or else the call, must hold @domain; a listener has none. A
 * call may do this many times over, for objects of one kind and domain.
 */
int rdmareg_handle_reserve(struct rdmareg_call *call,
			   const struct rdmareg_kind *kind,
			   struct rdmareg_domain *domain, u32 *id);
/*
 * Makes the newest handle pay for an object that has no charge of its own: as
 * one of its domain, if it has that, and else only with memory.
 */
int rdmareg_handle_charge(struct rdmareg_call *call, size_t bytes);
/* Returns 0, or the error if @object is an ERR_PTR(). */
int rdmareg_handle_fill(struct rdmareg_call *call, void *object);
int rdmareg_handle_commit(struct rdmareg_call *call, int ret);
int rdmareg_handle_destroy(struct rdmareg_file *file, u32 id,
			   struct rdmareg_error *err);
/* Destroys all of these handles, which must be of @type, or none. */
int rdmareg_handles_destroy_many(struct rdmareg_file *file, const u32 *ids,
				 u32 count, enum rdmareg_type type,
				 struct rdmareg_error *err);
/* Empties each handle whose device is being removed. */
void rdmareg_handles_unplug(struct rdmareg_file *file);
/* If @id is such a handle, returns only when that has been done. */
void rdmareg_handle_settle(struct rdmareg_file *file, u32 id);
void rdmareg_handles_destroy(struct rdmareg_file *file);
/* For the endpoint whose handle the call has just reserved. */
struct rdmareg_notify rdmareg_handle_notify(struct rdmareg_call *call);
/* Under the table's lock. */
struct rdmareg_ioc_event
rdmareg_handle_event(const struct rdmareg_readiness *readiness);
/* Describes the first handle from *@id on, if there is one. */
bool rdmareg_handle_usage(struct rdmareg_file *file, unsigned long *id,
			  struct rdmareg_usage *usage);

/* ready.c */
void rdmareg_readiness_notify(void *readiness);
void rdmareg_readiness_remove(struct rdmareg_readiness *readiness);
bool rdmareg_handles_ready(struct rdmareg_file *file);

/* fdinfo.c */
void rdmareg_show_fdinfo(struct seq_file *m, struct file *filp);

/* ended.c. Each does nothing until the process has mapped the bitmap. */
int rdmareg_ended_mmap(struct rdmareg_file *file, struct vm_area_struct *vma);
/* Before a region is made under handle @id. */
void rdmareg_ended_clear(struct rdmareg_file *file, u32 id);
void rdmareg_ended_mark(struct rdmareg_file *file, u32 id);
/* After a domain's revocation. */
void rdmareg_ended_mark_all(struct rdmareg_file *file);
/* Before a removal takes the object of handle @id. Any context. */
void rdmareg_ended_mark_removed(struct rdmareg_file *file, u32 id);
/* After a call has made an object. */
void rdmareg_ended_note_charge(struct rdmareg_file *file);
__poll_t rdmareg_ended_poll(struct rdmareg_file *file);
size_t rdmareg_ended_charged(struct rdmareg_file *file);
void rdmareg_ended_destroy(struct rdmareg_file *file);

/* ioctl.c */
long rdmareg_ioctl(struct file *filp, unsigned int nr, unsigned long arg);

/* array.c. @min_size is that of the element when it was first released. */
int rdmareg_array_check(const struct rdmareg_ioc_array *array, size_t min_size,
			struct rdmareg_error *err);
int rdmareg_array_read(const struct rdmareg_ioc_array *array, u32 index,
		       void *element, size_t size, struct rdmareg_error *err);
int rdmareg_array_write(const struct rdmareg_ioc_array *array, u32 index,
			const void *element, size_t size,
			struct rdmareg_error *err);
/* Gives @info to a struct rdmareg_ioc_query. */
int rdmareg_query_reply(struct rdmareg_call *call, const void *info,
			size_t size, size_t min_size);

/* NULL for "not given". */
static inline const struct sockaddr *
rdmareg_sockaddr(const struct rdmareg_sockaddr *addr)
{
	return addr->family == AF_UNSPEC ? NULL : (const struct sockaddr *)addr;
}

/* The handlers, each in the file of its object. */
int rdmareg_ioctl_list_devices(struct rdmareg_call *call);
int rdmareg_ioctl_list_gids(struct rdmareg_call *call);
int rdmareg_ioctl_list_objects(struct rdmareg_call *call);
int rdmareg_ioctl_list_listeners(struct rdmareg_call *call);
int rdmareg_ioctl_list_holders(struct rdmareg_call *call);
int rdmareg_ioctl_domain_create(struct rdmareg_call *call);
int rdmareg_ioctl_query_device(struct rdmareg_call *call);
int rdmareg_ioctl_region_create(struct rdmareg_call *call);
int rdmareg_ioctl_query_region(struct rdmareg_call *call);
int rdmareg_ioctl_window_create(struct rdmareg_call *call);
int rdmareg_ioctl_deadline(struct rdmareg_call *call);
int rdmareg_ioctl_query_token(struct rdmareg_call *call);
int rdmareg_ioctl_region_create_batch(struct rdmareg_call *call);
int rdmareg_ioctl_region_destroy_batch(struct rdmareg_call *call);
int rdmareg_ioctl_address_create(struct rdmareg_call *call);
int rdmareg_ioctl_address_resolve(struct rdmareg_call *call);
int rdmareg_ioctl_address_reply(struct rdmareg_call *call);
int rdmareg_ioctl_query_address(struct rdmareg_call *call);
int rdmareg_ioctl_listen(struct rdmareg_call *call);
int rdmareg_ioctl_accept(struct rdmareg_call *call);
int rdmareg_ioctl_connect(struct rdmareg_call *call);
int rdmareg_ioctl_dgram_create(struct rdmareg_call *call);
int rdmareg_ioctl_shutdown(struct rdmareg_call *call);
int rdmareg_ioctl_query_endpoint(struct rdmareg_call *call);
int rdmareg_ioctl_submit(struct rdmareg_call *call);
int rdmareg_ioctl_reap(struct rdmareg_call *call);
int rdmareg_ioctl_receive(struct rdmareg_call *call);
int rdmareg_ioctl_ready(struct rdmareg_call *call);
int rdmareg_ioctl_attach(struct rdmareg_call *call);
int rdmareg_ioctl_query_span(struct rdmareg_call *call);

#endif
