// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A listing describes the domains and the objects in them, one entry at a time,
 * for "rdmareg ls". This file also logs the domains that delay a removal.
 *
 * A cursor has a domain's ID in its upper 32 bits and a member's ID in its lower.
 * Member 0 stands for the domain itself.
 */
#include <linux/cred.h>

#include "domain.h"
#include "listing.h"

/*
 * Containers often share a uid, so the process must also be visible in the
 * caller's PID namespace.
 */
bool rdmareg_owner_is_caller(kuid_t uid, struct pid *pid)
{
	return uid_eq(uid, current_euid()) && pid_vnr(pid);
}

static bool rdmareg_domain_is_mine(const struct rdmareg_domain *domain)
{
	return rdmareg_domain_is_user(domain) &&
	       rdmareg_owner_is_caller(domain->process.uid,
				       domain->process.pid);
}

static bool rdmareg_domain_visible(const struct rdmareg_domain *domain,
				   bool all)
{
	return (all || rdmareg_domain_is_mine(domain)) &&
	       rdma_dev_access_netns(domain->device, current->nsproxy->net_ns);
}

static void rdmareg_domain_describe(const struct rdmareg_domain *domain,
				    struct rdmareg_domain_info *info)
{
	if (rdmareg_domain_is_user(domain)) {
		info->pid = pid_vnr(domain->process.pid);
		info->uid = from_kuid_munged(current_user_ns(),
					     domain->process.uid);
		info->state |= RDMAREG_DOMAIN_USER;
	}
	if (rdmareg_domain_removed(domain))
		info->state |= RDMAREG_DOMAIN_REMOVED;
	strscpy_pad(info->device, domain->device->name, sizeof(info->device));
	strscpy_pad(info->owner, rdmareg_domain_owner(domain),
		    sizeof(info->owner));
	info->holders = refcount_read(&domain->refs);
	info->registrations = atomic64_read(&domain->registrations);
	info->revocations = atomic64_read(&domain->revocations);
}

/* Describes the first member whose ID is @id or more, or for 0 the domain. */
static bool rdmareg_describe_from(struct rdmareg_domain *domain,
				  unsigned long id, struct rdmareg_entry *entry)
{
	struct rdmareg_member *member;

	lockdep_assert_held(&rdmareg_domains.xa_lock);
	memset(entry, 0, sizeof(*entry));
	entry->domain = domain->id;
	if (rdmareg_domain_is_mine(domain))
		entry->flags = RDMAREG_ENTRY_KEYS;
	if (!id) {
		entry->type = RDMAREG_TYPE_DOMAIN;
		rdmareg_domain_describe(domain, &entry->info.domain);
		return true;
	}

	xa_lock(&domain->members);
	member = xa_find(&domain->members, &id, ULONG_MAX, XA_PRESENT);
	if (member) {
		entry->type = member->ops->type;
		entry->id = id;
		member->ops->describe(member, entry);
	}
	xa_unlock(&domain->members);
	return member;
}

bool rdmareg_listing_next(u64 *cursor, bool all, struct rdmareg_entry *entry)
{
	unsigned long first = upper_32_bits(*cursor), id;
	struct rdmareg_domain *domain;
	bool found = false;

	xa_lock(&rdmareg_domains);
	xa_for_each_start(&rdmareg_domains, id, domain, first) {
		u32 from = id == first ? lower_32_bits(*cursor) : 0;

		if (rdmareg_domain_visible(domain, all))
			found = rdmareg_describe_from(domain, from, entry);
		if (found)
			break;
	}
	xa_unlock(&rdmareg_domains);

	if (found)
		*cursor = ((u64)entry->domain << 32 | entry->id) + 1;
	return found;
}

/*
 * Asks one member for its next reference to a region, and advances the cursor. This
 * cursor has a member's ID in its upper 32 bits and that member's own index in its
 * lower. Returns 1 if @holder is filled, 0 if not, and -ENOENT after the last member.
 */
static int rdmareg_ask_member(struct rdmareg_domain *domain, u64 *cursor,
			      struct rdmareg_holder *holder)
{
	unsigned long id = upper_32_bits(*cursor);
	struct rdmareg_member *member;
	int found = -ENOENT;

	lockdep_assert_held(&rdmareg_domains.xa_lock);
	xa_lock(&domain->members);
	member = xa_find(&domain->members, &id, ULONG_MAX, XA_PRESENT);
	if (member) {
		u32 index = id == upper_32_bits(*cursor) ?
				    lower_32_bits(*cursor) :
				    0;

		found = member->ops->holder &&
			member->ops->holder(member, &index, holder);
		*cursor = ((u64)id << 32 | (found ? index : U32_MAX)) + 1;
	}
	xa_unlock(&domain->members);
	return found;
}

bool rdmareg_listing_next_holder(u32 id, u64 *cursor, bool all,
				 struct rdmareg_holder *holder)
{
	struct rdmareg_domain *domain;
	int found;

	do {
		xa_lock(&rdmareg_domains);
		domain = xa_load(&rdmareg_domains, id);
		found = -ENOENT;
		if (domain && rdmareg_domain_visible(domain, all))
			found = rdmareg_ask_member(domain, cursor, holder);
		xa_unlock(&rdmareg_domains);
		cond_resched();
	} while (!found);
	return found > 0;
}

/* Logs the domains that keep a removal waiting. */
static int rdmareg_listing_notify(struct notifier_block *block,
				  unsigned long what, void *data)
{
	struct rdmareg_binding *binding = data;
	struct rdmareg_domain *domain;
	unsigned long id;

	if (what != RDMAREG_NOTIFY_OVERDUE)
		return NOTIFY_DONE;
	xa_lock(&rdmareg_domains);
	xa_for_each(&rdmareg_domains, id, domain) {
		if (domain->binding != binding)
			continue;
		dev_warn_ratelimited(
			&binding->device->dev,
			"rdmareg: removal waits for %u holders of domain %u of %s (pid %d)\n",
			refcount_read(&domain->refs), domain->id,
			binding->client->name, pid_nr(domain->process.pid));
	}
	xa_unlock(&rdmareg_domains);
	return NOTIFY_OK;
}

void rdmareg_listing_init(void)
{
	static struct notifier_block block = { rdmareg_listing_notify };

	rdmareg_notifier_register(&block);
}
