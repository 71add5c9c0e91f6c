/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_DOMAIN_H
#define RDMAREG_BASE_DOMAIN_H

#include <linux/nsproxy.h>
#include <linux/rculist.h>
#include <linux/sched.h>
#include <linux/xarray.h>

#include "charge.h"
#include "client.h"
#include "member.h"
#include "pd.h"
#include "workqueues.h"

/* The process that made a domain. In a driver's domain, this is all zero. */
struct rdmareg_process {
	struct pid *pid;
	kuid_t uid;
	char comm[TASK_COMM_LEN];
	struct rdmareg_account *account;
	struct rdmareg_charge charge; /* for the domain and its features */
	struct rdma_cgroup *handle_cgroup;
};

struct rdmareg_domain {
	refcount_t refs;
	u32 id;
	struct rdmareg_binding *binding;
	const struct rdmareg_device *dev;
	struct ib_device *device;
	struct ib_pd *pd;
	struct rdmareg_pd *pd_owner;
	struct net *net; /* of a driver's domain */
	struct rdmareg_process process;

	struct xarray members;
	struct mutex features_lock; /* serializes additions to features */
	struct list_head features; /* only grows, so readers take no lock */
	struct work_struct release_work;

	atomic64_t registrations;
	atomic64_t revocations;
};

/*
 * All domains, by ID. Holding its xa_lock keeps them from being freed. That
 * lock is taken before the xa_lock of domain->members.
 */
extern struct xarray rdmareg_domains;

/*
 * A feature is the state that a higher layer keeps for one domain, such as the
 * AH cache. It is allocated on first use and freed with the domain. This struct
 * must be the first field of that state.
 */
struct rdmareg_feature {
	struct list_head node;
	const struct rdmareg_feature_ops *ops;
	struct rdmareg_domain *domain;
};

/* Both callbacks are optional. They may sleep, with reclaim I/O forbidden. */
struct rdmareg_feature_ops {
	size_t size; /* of the whole state, which starts zeroed */
	size_t cost; /* bytes to charge, beyond RDMAREG_COST_DOMAIN */
	void (*init)(struct rdmareg_feature *feature);
	/* It runs at the domain's last put, while the PD still exists. */
	void (*destroy)(struct rdmareg_feature *feature);
};

/* Returns NULL if the domain has not used the feature yet. Any context. */
static inline void *rdmareg_feature_find(const struct rdmareg_domain *domain,
					 const struct rdmareg_feature_ops *ops)
{
	struct rdmareg_feature *feature;

	list_for_each_entry_lockless(feature, &domain->features, node)
		if (feature->ops == ops)
			return feature;
	return NULL;
}

/* Finds or allocates the state, or returns an ERR_PTR(). It may sleep. */
void *rdmareg_feature_get(struct rdmareg_domain *domain,
			  const struct rdmareg_feature_ops *ops,
			  struct rdmareg_error *err);

/* Makes a domain that belongs to the current process. */
struct rdmareg_domain *
rdmareg_domain_create_user(struct rdmareg_binding *binding,
			   struct rdmareg_error *err);

/* As rdmareg_domain_put(), but in any context. */
void rdmareg_domain_put_async(struct rdmareg_domain *domain);

static inline bool rdmareg_has_quirk(const struct rdmareg_domain *domain,
				     enum rdmareg_quirk quirk)
{
	return domain->dev->quirks & quirk;
}

static inline bool rdmareg_domain_is_user(const struct rdmareg_domain *domain)
{
	return domain->process.pid;
}

/* The name of the process or of the driver. */
static inline const char *
rdmareg_domain_owner(const struct rdmareg_domain *domain)
{
	return rdmareg_domain_is_user(domain) ? domain->process.comm :
						domain->binding->client->name;
}

/* Whether the device is being removed, or the domain's client unregistered. */
static inline bool rdmareg_domain_removed(const struct rdmareg_domain *domain)
{
	return READ_ONCE(domain->binding->removed);
}

/* Whether the device itself is being removed. */
static inline bool
rdmareg_domain_device_leaves(const struct rdmareg_domain *domain)
{
	return READ_ONCE(domain->binding->hold->leaving);
}

/*
 * Whether the device is being removed and has already let one wait time out. Each
 * further wait would delay the removal for nothing.
 */
static inline bool rdmareg_domain_failed(const struct rdmareg_domain *domain)
{
	return READ_ONCE(domain->binding->hold->failed);
}

static inline void rdmareg_domain_set_failed(struct rdmareg_domain *domain)
{
	if (rdmareg_domain_device_leaves(domain))
		WRITE_ONCE(domain->binding->hold->failed, true);
}

/* The name under which "rdma resource" shows the domain's objects. */
static inline const char *
rdmareg_domain_label(const struct rdmareg_domain *domain)
{
	return domain->pd_owner->label;
}

/* The network namespace in which the current call looks up IP addresses. */
static inline struct net *
rdmareg_domain_net(const struct rdmareg_domain *domain)
{
	return domain->net ?: current->nsproxy->net_ns;
}

/* Charges a new object to the domain's process, as rdmareg_charge_object() does. */
static inline int rdmareg_domain_charge(struct rdmareg_domain *domain,
					struct rdmareg_charge *charge,
					size_t bytes, struct rdmareg_error *err)
{
	return rdmareg_charge_object(charge, domain->process.account,
				     domain->device, bytes, err);
}

/*
 * Adds a member to the domain. A listing can call ops->describe at once, so the
 * object must be complete. The object must hold a reference to the domain until
 * rdmareg_member_remove(). An idle AH is exempt, because the AH cache frees it
 * with the domain. Both calls sleep.
 */
static inline int rdmareg_member_add(struct rdmareg_domain *domain,
				     struct rdmareg_member *member,
				     const struct rdmareg_member_ops *ops,
				     struct rdmareg_error *err)
{
	return rdmareg_members_insert(&domain->members, member, ops, 0, err);
}

static inline void rdmareg_member_remove(struct rdmareg_domain *domain,
					 struct rdmareg_member *member)
{
	rdmareg_members_erase(&domain->members, member);
}

#endif
