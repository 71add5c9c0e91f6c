/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_DOMAIN_H
#define RDMAREG_CORE_DOMAIN_H

#include <linux/nsproxy.h>
#include <linux/sched.h>
#include <linux/xarray.h>

#include "../ah/address-cache.h"
#include "charge.h"
#include "client.h"
#include "../mr/dead-keys.h"
#include "../mr/fastreg.h"
#include "pd.h"
#include "../pool/span-index.h"

struct rdmareg_member;

struct rdmareg_member_ops {
	enum rdmareg_type type;
	/* Fills entry->info, under a spinlock. Keys only if entry->flags ask. */
	void (*describe)(struct rdmareg_member *member,
			 struct rdmareg_entry *entry);
	/*
	 * Optional, under a spinlock: gives the first hold on a region that the
	 * member knows of, from *@index on, and sets *@index to its place.
	 */
	bool (*holder)(struct rdmareg_member *member, u32 *index,
		       struct rdmareg_holder *holder);
	/* Optional: kills the member's keys. Its last reference may be gone. */
	int (*revoke)(struct rdmareg_member *member, struct rdmareg_error *err);
};

/* Embedded in whatever is made in a domain, to be listed and revoked. */
struct rdmareg_member {
	const struct rdmareg_member_ops *ops;
	u32 id; /* 0 until it is added */
	atomic_t walkers; /* calls of ops->revoke under way */
};

struct rdmareg_domain {
	refcount_t refs;
	u32 id;
	struct rdmareg_binding *binding;
	struct ib_device *device;
	struct ib_pd *pd;
	struct rdmareg_pd *pd_owner;
	struct rdmareg_dead_keys *dead_keys; /* NULL if the device repeats none */
	struct xarray members;
	struct rdmareg_fastreg fastreg;
	struct rdmareg_span_index spans;
	struct rdmareg_address_cache addresses;
	struct work_struct release_work;

	/* A driver's domain has a namespace; a process's has the rest. */
	struct net *net;
	struct pid *pid;
	kuid_t uid;
	char comm[TASK_COMM_LEN];
	struct rdmareg_account *account;
	struct rdmareg_charge charge;
	struct rdma_cgroup *handle_cgroup;

	atomic64_t registrations;
	atomic64_t revocations;
};

/* Runs what a put in atomic context cannot do itself. */
extern struct workqueue_struct *rdmareg_wq;
/* Runs what the completion of an I/O waits for, so it works without memory. */
extern struct workqueue_struct *rdmareg_io_wq;

/* Makes a domain that belongs to the current process. */
struct rdmareg_domain *
rdmareg_domain_create_user(struct rdmareg_binding *binding,
			   struct rdmareg_error *err);

/* As rdmareg_domain_put(), in any context. */
void rdmareg_domain_put_async(struct rdmareg_domain *domain);

static inline bool rdmareg_domain_is_user(const struct rdmareg_domain *domain)
{
	return domain->pid;
}

static inline const char *
rdmareg_domain_owner(const struct rdmareg_domain *domain)
{
	return rdmareg_domain_is_user(domain) ? domain->comm :
						domain->binding->client->name;
}

static inline bool rdmareg_domain_removed(const struct rdmareg_domain *domain)
{
	return READ_ONCE(domain->binding->removed);
}

/* Unlike rdmareg_domain_removed(), false if only the client is leaving. */
static inline bool
rdmareg_domain_device_leaves(const struct rdmareg_domain *domain)
{
	return READ_ONCE(domain->binding->dev->leaving);
}

/*
 * Whether the device is being removed and has already let one wait run out. Each
 * further wait would hold the removal up for nothing.
 */
static inline bool rdmareg_domain_failed(const struct rdmareg_domain *domain)
{
	return READ_ONCE(domain->binding->dev->failed);
}

static inline void rdmareg_domain_set_failed(struct rdmareg_domain *domain)
{
	if (rdmareg_domain_device_leaves(domain))
		WRITE_ONCE(domain->binding->dev->failed, true);
}

/* What "rdma resource" calls the domain's objects. */
static inline const char *
rdmareg_domain_label(const struct rdmareg_domain *domain)
{
	return domain->pd_owner->label;
}

/* The namespace through which the current call sees addresses. */
static inline struct net *
rdmareg_domain_net(const struct rdmareg_domain *domain)
{
	return domain->net ?: current->nsproxy->net_ns;
}

/*
 * Add a member once it can be described, and remove it before it cannot. Both
 * sleep. The member's owner holds the domain in between; only an idle address
 * does not.
 */
int rdmareg_member_add(struct rdmareg_domain *domain,
		       struct rdmareg_member *member,
		       const struct rdmareg_member_ops *ops,
		       struct rdmareg_error *err);
/* The same, with an id that a revocation comes to later than to @after. */
int rdmareg_member_add_after(struct rdmareg_domain *domain,
			     struct rdmareg_member *member,
			     const struct rdmareg_member_ops *ops, u32 after,
			     struct rdmareg_error *err);
void rdmareg_member_remove(struct rdmareg_domain *domain,
			   struct rdmareg_member *member);

/* All domains. Its lock keeps one from being freed, and nests outside theirs. */
extern struct xarray rdmareg_domains;

#endif
