// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Domains. A domain is one PD, an index of the objects that were made in it, and
 * the state that the layers above keep for it.
 *
 * Members hold the domain, and the domain holds its client's binding to the device.
 */
#include <linux/cred.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <net/net_namespace.h>
#include <trace/events/rdmareg.h>

#include "domain.h"
#include "error.h"

DEFINE_XARRAY_ALLOC1(rdmareg_domains);

static void *rdmareg_feature_alloc(struct rdmareg_domain *domain,
				   const struct rdmareg_feature_ops *ops,
				   struct rdmareg_error *err)
{
	struct rdmareg_process *process = &domain->process;
	struct rdmareg_feature *feature;
	int ret = 0;

	lockdep_assert_held(&domain->features_lock);
	feature = kvzalloc(ops->size, GFP_KERNEL_ACCOUNT);
	if (!feature)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	if (ops->cost)
		ret = rdmareg_charge_memory(&process->charge, process->account,
					    ops->cost, err);
	if (ret) {
		kvfree(feature);
		return ERR_PTR(ret);
	}
	feature->ops = ops;
	feature->domain = domain;
	if (ops->init)
		ops->init(feature);
	list_add_tail_rcu(&feature->node, &domain->features);
	return feature;
}

void *rdmareg_feature_get(struct rdmareg_domain *domain,
			  const struct rdmareg_feature_ops *ops,
			  struct rdmareg_error *err)
{
	void *feature = rdmareg_feature_find(domain, ops);
	unsigned int noio;

	if (feature)
		return feature;
	/*
	 * A block driver may need this lock to make a pool while it recovers
	 * its disk. Reclaim that wrote to that disk would deadlock.
	 */
	mutex_lock(&domain->features_lock);
	noio = memalloc_noio_save();
	feature = rdmareg_feature_find(domain, ops) ?:
			  rdmareg_feature_alloc(domain, ops, err);
	memalloc_noio_restore(noio);
	mutex_unlock(&domain->features_lock);
	return feature;
}

static void rdmareg_features_free(struct rdmareg_domain *domain)
{
	struct rdmareg_feature *feature, *next;

	list_for_each_entry_safe(feature, next, &domain->features, node) {
		if (feature->ops->destroy)
			feature->ops->destroy(feature);
		list_del(&feature->node);
		kvfree(feature);
	}
}

static int rdmareg_process_init(struct rdmareg_process *process,
				struct ib_device *device,
				struct rdmareg_error *err)
{
	int ret;

	process->pid = get_pid(task_tgid(current));
	process->uid = current_euid();
	get_task_comm(process->comm, current->group_leader);
	process->account = rdmareg_account_get(&rdmareg_accounts);
	if (!process->account)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	ret = rdmareg_charge_handle(&process->handle_cgroup, device, err);
	if (ret)
		return ret;
	return rdmareg_charge_object(&process->charge, process->account, device,
				     RDMAREG_COST_DOMAIN, err);
}

/* @process may be all zero, or left by a failed rdmareg_process_init(). */
static void rdmareg_process_destroy(struct rdmareg_process *process,
				    struct ib_device *device)
{
	put_pid(process->pid);
	rdmareg_uncharge_handle(process->handle_cgroup, device);
	rdmareg_uncharge(&process->charge);
	rdmareg_account_put(process->account);
}

static void rdmareg_domain_free(struct rdmareg_domain *domain)
{
	if (domain->net)
		put_net(domain->net);
	rdmareg_process_destroy(&domain->process, domain->device);
	rdmareg_binding_put(domain->binding);
	kfree(domain);
}

/* Any user can read a PD's label, so it names the domain and not the process. */
static int rdmareg_domain_alloc_pd(struct rdmareg_domain *domain,
				   struct rdmareg_error *err)
{
	const char *client = domain->binding->client->name;
	struct ib_device *device = domain->device;
	struct rdmareg_pd *owner;

	owner = rdmareg_pd_alloc(device, client,
				 rdmareg_domain_is_user(domain) ? domain->id :
								  0);
	if (IS_ERR(owner))
		return rdmareg_fail_create(err, domain->dev, PTR_ERR(owner),
					   device->attrs.max_pd);
	domain->pd_owner = owner;
	domain->pd = owner->pd;
	return 0;
}

/* Makes a driver's domain in @net or, if @net is NULL, the current process's. */
static struct rdmareg_domain *
rdmareg_domain_alloc(struct rdmareg_binding *binding, struct net *net,
		     struct rdmareg_error *err)
{
	struct ib_device *device = binding->device;
	struct rdmareg_domain *domain;
	static u32 next_id;
	int ret;

	domain = kzalloc(sizeof(*domain), GFP_KERNEL_ACCOUNT);
	if (!domain)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	refcount_set(&domain->refs, 1);
	refcount_inc(&binding->refs);
	domain->binding = binding;
	domain->dev = &binding->hold->dev;
	domain->device = device;
	xa_init_flags(&domain->members, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	mutex_init(&domain->features_lock);
	INIT_LIST_HEAD(&domain->features);
	if (net) {
		domain->net = get_net(net);
	} else {
		ret = rdmareg_process_init(&domain->process, device, err);
		if (ret)
			goto err_free;
	}

	if (xa_alloc_cyclic(&rdmareg_domains, &domain->id, NULL, xa_limit_31b,
			    &next_id, GFP_KERNEL) < 0) {
		ret = rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
		goto err_free;
	}
	ret = rdmareg_domain_alloc_pd(domain, err);
	if (ret)
		goto err_erase;
	trace_rdmareg_domain_create(domain);
	/* The ID was reserved above, so this needs no memory. */
	xa_store(&rdmareg_domains, domain->id, domain, GFP_KERNEL);
	return domain;

err_erase:
	xa_erase(&rdmareg_domains, domain->id);
err_free:
	rdmareg_domain_free(domain);
	return ERR_PTR(ret);
}

struct rdmareg_domain *
rdmareg_domain_create(struct rdmareg_client *client, struct ib_device *device,
		      const struct rdmareg_domain_attr *attr,
		      struct rdmareg_error *err)
{
	struct net *net = attr && attr->net ? attr->net : &init_net;
	struct rdmareg_binding *binding;
	struct rdmareg_domain *domain;

	binding = rdmareg_binding_find(client, device);
	if (!binding)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_REMOVED));
	domain = rdmareg_domain_alloc(binding, net, err);
	rdmareg_binding_put(binding);
	return domain;
}
EXPORT_SYMBOL_GPL(rdmareg_domain_create);

struct rdmareg_domain *
rdmareg_domain_create_user(struct rdmareg_binding *binding,
			   struct rdmareg_error *err)
{
	return rdmareg_domain_alloc(binding, NULL, err);
}

struct rdmareg_domain *rdmareg_domain_get(struct rdmareg_domain *domain)
{
	refcount_inc(&domain->refs);
	return domain;
}
EXPORT_SYMBOL_GPL(rdmareg_domain_get);

static void rdmareg_domain_release(struct rdmareg_domain *domain)
{
	/*
	 * A block driver may put its domain while it recovers its disk, so
	 * reclaim must not wait for I/O to that disk.
	 */
	unsigned int noio = memalloc_noio_save();

	rdmareg_features_free(domain);
	WARN_ON(!xa_empty(&domain->members));
	trace_rdmareg_domain_free(domain);
	xa_erase(&rdmareg_domains, domain->id);
	rdmareg_pd_free(domain->pd_owner);
	memalloc_noio_restore(noio);
	rdmareg_domain_free(domain);
}

void rdmareg_domain_put(struct rdmareg_domain *domain)
{
	might_sleep();
	if (domain && refcount_dec_and_test(&domain->refs))
		rdmareg_domain_release(domain);
}
EXPORT_SYMBOL_GPL(rdmareg_domain_put);

static void rdmareg_domain_release_work(struct work_struct *work)
{
	rdmareg_domain_release(container_of(work, struct rdmareg_domain,
					    release_work));
}

void rdmareg_domain_put_async(struct rdmareg_domain *domain)
{
	if (!refcount_dec_and_test(&domain->refs))
		return;
	INIT_WORK(&domain->release_work, rdmareg_domain_release_work);
	queue_work(rdmareg_wq, &domain->release_work);
}

struct ib_pd *rdmareg_domain_pd(const struct rdmareg_domain *domain)
{
	return domain->pd;
}
EXPORT_SYMBOL_GPL(rdmareg_domain_pd);

int rdmareg_domain_revoke(struct rdmareg_domain *domain,
			  struct rdmareg_error *err)
{
	might_sleep();
	trace_rdmareg_domain_revoke(domain);
	return rdmareg_members_revoke(&domain->members, err);
}
EXPORT_SYMBOL_GPL(rdmareg_domain_revoke);
