// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Domains: one PD, and an index of what was made in it.
 *
 * Members hold the domain, and the domain holds its client's binding to the
 * device. The lock of domain->members keeps a member in place while it is
 * described; member->walkers does while it is revoked.
 */
#include <linux/cred.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <net/net_namespace.h>
#include <trace/events/rdmareg.h>

#include "device.h"
#include "domain.h"
#include "error.h"

struct workqueue_struct *rdmareg_wq;
struct workqueue_struct *rdmareg_io_wq;
DEFINE_XARRAY_ALLOC1(rdmareg_domains);

static void rdmareg_domain_free(struct rdmareg_domain *domain)
{
	unsigned int noio = memalloc_noio_save();

	rdmareg_span_index_destroy(&domain->spans);
	rdmareg_fastreg_destroy(domain);
	if (domain->pd_owner)
		rdmareg_pd_free(domain->pd_owner);
	memalloc_noio_restore(noio);
	kvfree(domain->dead_keys);
	if (domain->net)
		put_net(domain->net);
	put_pid(domain->pid);
	rdmareg_uncharge_handle(domain);
	rdmareg_uncharge(&domain->charge, domain);
	rdmareg_account_put(domain->account);
	rdmareg_binding_put(domain->binding);
	kfree(domain);
}

static int rdmareg_domain_set_owner(struct rdmareg_domain *domain,
				    struct rdmareg_error *err)
{
	domain->pid = get_pid(task_tgid(current));
	domain->uid = current_euid();
	get_task_comm(domain->comm, current->group_leader);
	domain->account = rdmareg_account_get();
	if (!domain->account)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	return rdmareg_charge_handle(domain, err) ?:
		       rdmareg_charge_object(&domain->charge, domain,
					     RDMAREG_COST_DOMAIN, err);
}

/* Anyone may read a label, so it gives a number in place of a process. */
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
		return rdmareg_fail_create(err, device, PTR_ERR(owner),
					   device->attrs.max_pd);
	domain->pd_owner = owner;
	domain->pd = owner->pd;
	return 0;
}

static int rdmareg_domain_alloc_dead_keys(struct rdmareg_domain *domain,
					  struct rdmareg_error *err)
{
	int ret;

	if (!rdmareg_device_repeats_keys(domain->device))
		return 0;
	ret = rdmareg_charge_memory(&domain->charge, domain->account,
				    sizeof(*domain->dead_keys), err);
	if (ret)
		return ret;
	domain->dead_keys = rdmareg_dead_keys_alloc();
	return domain->dead_keys ? 0 :
				   rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
}

/* A NULL @net makes it the current process's. */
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
	domain->device = device;
	xa_init_flags(&domain->members, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	rdmareg_fastreg_init(&domain->fastreg);
	rdmareg_span_index_init(&domain->spans);
	rdmareg_address_cache_init(&domain->addresses);
	if (net) {
		domain->net = get_net(net);
	} else {
		ret = rdmareg_domain_set_owner(domain, err);
		if (ret)
			goto err_free;
	}
	ret = rdmareg_domain_alloc_dead_keys(domain, err);
	if (ret)
		goto err_free;

	if (xa_alloc_cyclic(&rdmareg_domains, &domain->id, NULL, xa_limit_31b,
			    &next_id, GFP_KERNEL) < 0) {
		ret = rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
		goto err_free;
	}
	ret = rdmareg_domain_alloc_pd(domain, err);
	if (ret)
		goto err_erase;
	trace_rdmareg_domain_create(domain);
	/* The number is reserved, so this needs no memory. */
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
	rdmareg_address_cache_destroy(&domain->addresses);
	WARN_ON(!xa_empty(&domain->members));
	trace_rdmareg_domain_free(domain);
	xa_erase(&rdmareg_domains, domain->id);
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

int rdmareg_member_add_after(struct rdmareg_domain *domain,
			     struct rdmareg_member *member,
			     const struct rdmareg_member_ops *ops, u32 after,
			     struct rdmareg_error *err)
{
	member->ops = ops;
	atomic_set(&member->walkers, 0);
	if (xa_alloc(&domain->members, &member->id, member,
		     XA_LIMIT(after + 1, INT_MAX), GFP_KERNEL)) {
		member->id = 0;
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	}
	return 0;
}

int rdmareg_member_add(struct rdmareg_domain *domain,
		       struct rdmareg_member *member,
		       const struct rdmareg_member_ops *ops,
		       struct rdmareg_error *err)
{
	return rdmareg_member_add_after(domain, member, ops, 0, err);
}

void rdmareg_member_remove(struct rdmareg_domain *domain,
			   struct rdmareg_member *member)
{
	xa_erase(&domain->members, member->id);
	wait_var_event(&member->walkers,
		       !atomic_read_acquire(&member->walkers));
}

/* Finds the first member from *@id on, and keeps it from being freed. */
static struct rdmareg_member *rdmareg_member_walk(struct rdmareg_domain *domain,
						  unsigned long *id)
{
	struct rdmareg_member *member;

	xa_lock(&domain->members);
	member = xa_find(&domain->members, id, ULONG_MAX, XA_PRESENT);
	if (member)
		atomic_inc(&member->walkers);
	xa_unlock(&domain->members);
	return member;
}

int rdmareg_domain_revoke(struct rdmareg_domain *domain,
			  struct rdmareg_error *err)
{
	struct rdmareg_member *member;
	unsigned long id;
	int first = 0;

	might_sleep();
	trace_rdmareg_domain_revoke(domain);
	for (id = 0; (member = rdmareg_member_walk(domain, &id)); id++) {
		int ret = 0;

		if (member->ops->revoke)
			ret = member->ops->revoke(member, first ? NULL : err);
		first = first ?: ret;
		if (atomic_dec_and_test(&member->walkers))
			wake_up_var(&member->walkers);
		cond_resched();
	}
	return first;
}
EXPORT_SYMBOL_GPL(rdmareg_domain_revoke);
