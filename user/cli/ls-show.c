// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Prints a listing. Scripts depend on the field names, so do not change them.
 */
#include "ls-show.h"
#include "text.h"

#define NO_VLAN 0xffff

static void show_device(struct report *r,
			const struct rdmareg_device_info *info)
{
	report_begin_record(r, "device");
	report_string(r, "name", info->name);
	report_string(r, "transport", transport_name(info->transport));
	report_number(r, "ports", info->ports);
	report_string(r, "dma", dma_name(info->dma));
	report_words(r, "flags", device_flags_text(info->flags).s);
	report_number(r, "max_domains", info->max_domains);
	report_number(r, "max_regions", info->max_regions);
	report_number(r, "max_addresses", info->max_addresses);
	report_number(r, "max_user_length", info->max_user_length);
	report_number(r, "max_fast_length", info->max_fast_length);
	report_end_record(r);
}

static void show_region(struct report *r, const struct rdmareg_entry *entry)
{
	const struct rdmareg_region_info *info = &entry->info.region;

	report_hex(r, "addr", info->addr);
	report_hex(r, "iova", info->iova);
	report_number(r, "length", info->length);
	report_words(r, "access", access_text(info->access).s);
	if (entry->flags & RDMAREG_ENTRY_KEYS) {
		report_hex(r, "lkey", info->lkey);
		report_hex(r, "rkey", info->rkey);
	}
	report_number(r, "holders", info->holders);
	if (info->state & RDMAREG_REGION_WINDOW)
		report_number(r, "parent", info->parent);
	if (info->state & RDMAREG_REGION_ARENA)
		report_number(r, "arena", info->arena);
	if (info->state & RDMAREG_REGION_DEADLINE)
		report_number(r, "time_left_ms", info->time_left_ms);
	report_flag(r, "window", info->state & RDMAREG_REGION_WINDOW);
	report_flag(r, "user", info->state & RDMAREG_REGION_USER);
	report_flag(r, "fast", info->state & RDMAREG_REGION_FAST);
	report_flag(r, "revoked", info->state & RDMAREG_REGION_REVOKED);
	report_flag(r, "expired", info->state & RDMAREG_REGION_EXPIRED);
}

static void show_address(struct report *r, const struct rdmareg_entry *entry)
{
	const struct rdmareg_address_info *info = &entry->info.address;

	report_string(r, "dgid", gid_text(info->attr.dgid).s);
	report_string(r, "sgid", gid_text(info->sgid).s);
	report_number(r, "port", info->attr.port);
	report_number(r, "sgid_index", info->attr.sgid_index);
	report_string(r, "gid_type", gid_type_name(info->gid_type));
	report_string(r, "dmac", mac_text(info->dmac).s);
	if (info->vlan != NO_VLAN)
		report_number(r, "vlan", info->vlan);
	if (info->attr.dlid) {
		report_number(r, "dlid", info->attr.dlid);
		report_number(r, "path_bits", info->attr.path_bits);
	}
	report_number(r, "service_level", info->attr.service_level);
	report_number(r, "hop_limit", info->attr.hop_limit);
	report_number(r, "traffic_class", info->attr.traffic_class);
	report_number(r, "flow_label", info->attr.flow_label);
	report_number(r, "holders", info->holders);
	report_flag(r, "stale", info->state & RDMAREG_ADDRESS_STALE);
}

static void show_endpoint(struct report *r, const struct rdmareg_entry *entry)
{
	const struct rdmareg_endpoint_info *info = &entry->info.endpoint;

	if (entry->type == RDMAREG_TYPE_CONN) {
		report_string(r, "local", sockaddr_text(&info->local).s);
		report_string(r, "peer", sockaddr_text(&info->peer).s);
	} else if (entry->flags & RDMAREG_ENTRY_KEYS) {
		report_hex(r, "qkey", info->qkey);
	}
	report_number(r, "qpn", info->qpn);
	report_number(r, "port", info->port);
	report_number(r, "depth", info->depth);
	report_number(r, "max_message", info->max_message);
	report_number(r, "pending", info->pending);
	if (info->ended)
		report_string(r, "ended", rdmareg_cause_name((int)info->ended));
}

static void show_pool(struct report *r, const struct rdmareg_entry *entry)
{
	const struct rdmareg_pool_info *info = &entry->info.pool;

	report_number(r, "size", info->size);
	report_number(r, "in_use", info->in_use);
	report_number(r, "low_water", info->low_water);
	report_number(r, "registrations", info->registrations);
	report_number(r, "remote_invalidations", info->remote_invalidations);
	report_number(r, "local_invalidations", info->local_invalidations);
	report_number(r, "quarantined", info->quarantined);
	report_number(r, "span_hits", info->span_hits);
	report_flag(r, "fenced", info->state & RDMAREG_POOL_FENCED);
}

static void show_span(struct report *r, const struct rdmareg_entry *entry)
{
	const struct rdmareg_span_info *info = &entry->info.span;

	if (info->state & RDMAREG_SPAN_USER) {
		report_number(r, "pid", info->pid);
		report_hex(r, "addr", info->addr);
	}
	report_number(r, "length", info->length);
	report_words(r, "access", access_text(info->access).s);
	report_number(r, "keys", info->keys);
	report_number(r, "max_io", info->max_io);
	report_number(r, "leases", info->leases);
	report_number(r, "hits", info->hits);
	report_flag(r, "user", info->state & RDMAREG_SPAN_USER);
	report_flag(r, "from_arena", info->state & RDMAREG_SPAN_ARENA);
	report_flag(r, "removed", info->state & RDMAREG_SPAN_REMOVED);
	report_flag(r, "retired", info->state & RDMAREG_SPAN_RETIRED);
}

static void show_attach_point(struct report *r,
			      const struct rdmareg_entry *entry)
{
	const struct rdmareg_attach_point_info *info =
		&entry->info.attach_point;

	report_string(r, "name", info->name);
	report_words(r, "access", access_text(info->access).s);
	report_number(r, "spans", info->spans);
}

/* What a domain can contain. Entries of any other type are skipped. */
static const struct kind {
	enum rdmareg_type type;
	const char *record;
	const char *list;
	void (*show)(struct report *r, const struct rdmareg_entry *entry);
} kinds[] = {
	{ RDMAREG_TYPE_REGION, "region", "regions", show_region },
	{ RDMAREG_TYPE_ADDRESS, "address", "addresses", show_address },
	{ RDMAREG_TYPE_CONN, "conn", "conns", show_endpoint },
	{ RDMAREG_TYPE_DGRAM, "dgram", "dgrams", show_endpoint },
	{ RDMAREG_TYPE_POOL, "pool", "pools", show_pool },
	{ RDMAREG_TYPE_SPAN, "span", "spans", show_span },
	{ RDMAREG_TYPE_ATTACH_POINT, "attach-point", "attach_points",
	  show_attach_point },
	{},
};

static void show_members(struct report *r, const struct kind *kind,
			 const struct rdmareg_entry *domain,
			 const struct rdmareg_entry *end)
{
	report_begin_list(r, kind->list);
	for (const struct rdmareg_entry *e = domain + 1;
	     e < end && e->type != RDMAREG_TYPE_DOMAIN; e++) {
		if (e->type != kind->type || e->domain != domain->domain)
			continue;
		report_begin_record(r, kind->record);
		report_number(r, "id", e->id);
		kind->show(r, e);
		report_end_record(r);
	}
	report_end_list(r);
}

void ls_begin_domain(struct report *r, const struct rdmareg_entry *domain)
{
	const struct rdmareg_domain_info *info = &domain->info.domain;

	report_begin_record(r, "domain");
	report_number(r, "id", domain->domain);
	report_string(r, "device", info->device);
	report_string(r, "owner", info->owner);
	if (info->state & RDMAREG_DOMAIN_USER) {
		report_number(r, "pid", info->pid);
		report_number(r, "uid", info->uid);
	}
	report_number(r, "holders", info->holders);
	report_number(r, "registrations", info->registrations);
	report_number(r, "revocations", info->revocations);
	report_flag(r, "user", info->state & RDMAREG_DOMAIN_USER);
	report_flag(r, "removed", info->state & RDMAREG_DOMAIN_REMOVED);
}

static void show_domain(struct report *r, const struct rdmareg_entry *domain,
			const struct rdmareg_entry *end)
{
	ls_begin_domain(r, domain);
	for (const struct kind *kind = kinds; kind->show; kind++)
		show_members(r, kind, domain, end);
	report_end_record(r);
}

static void show_listener(struct report *r,
			  const struct rdmareg_listener_info *info)
{
	report_begin_record(r, "listener");
	report_string(r, "local", sockaddr_text(&info->local).s);
	report_string(r, "owner", info->owner);
	report_number(r, "pid", info->pid);
	report_number(r, "uid", info->uid);
	report_number(r, "backlog", info->backlog);
	report_number(r, "pending", info->pending);
	if (info->ended)
		report_string(r, "ended", rdmareg_cause_name((int)info->ended));
	report_end_record(r);
}

static void show_arena(struct report *r, const struct rdmareg_arena_info *info)
{
	report_begin_record(r, "arena");
	report_number(r, "id", info->id);
	report_string(r, "owner", info->owner);
	if (!(info->state & RDMAREG_ARENA_DRIVER)) {
		report_number(r, "pid", info->pid);
		report_number(r, "uid", info->uid);
	}
	if (info->state & RDMAREG_ARENA_USER)
		report_hex(r, "addr", info->addr);
	if (info->state & RDMAREG_ARENA_DMABUF)
		report_number(r, "offset", info->addr);
	report_number(r, "length", info->length);
	report_words(r, "access", access_text(info->access).s);
	report_number(r, "regions", info->regions);
	report_number(r, "devices", info->devices);
	report_number(r, "extents", info->extents);
	report_number(r, "kmem", info->kmem);
	report_flag(r, "user", info->state & RDMAREG_ARENA_USER);
	report_flag(r, "dmabuf", info->state & RDMAREG_ARENA_DMABUF);
	report_flag(r, "revoked", info->state & RDMAREG_ARENA_REVOKED);
	report_end_record(r);
}

static void show_cache(struct report *r, const struct rdmareg_watch_info *info)
{
	report_begin_record(r, "cache");
	report_string(r, "owner", info->owner);
	report_number(r, "pid", info->pid);
	report_number(r, "uid", info->uid);
	report_number(r, "keys", info->watches);
	report_number(r, "bytes", info->bytes);
	report_end_record(r);
}

void ls_show(const struct listing *listing, bool json)
{
	const struct rdmareg_entry *end = listing->entries +
					  listing->nr_entries;
	struct report report;

	report_begin(&report, json);
	report_begin_list(&report, "devices");
	for (int i = 0; i < listing->nr_devices; i++)
		show_device(&report, &listing->devices[i]);
	report_end_list(&report);
	report_begin_list(&report, "domains");
	for (const struct rdmareg_entry *e = listing->entries; e < end; e++)
		if (e->type == RDMAREG_TYPE_DOMAIN)
			show_domain(&report, e, end);
	report_end_list(&report);
	report_begin_list(&report, "listeners");
	for (int i = 0; i < listing->nr_listeners; i++)
		show_listener(&report, &listing->listeners[i]);
	report_end_list(&report);
	report_begin_list(&report, "arenas");
	for (int i = 0; i < listing->nr_arenas; i++)
		show_arena(&report, &listing->arenas[i]);
	report_end_list(&report);
	report_begin_list(&report, "caches");
	for (int i = 0; i < listing->nr_caches; i++)
		show_cache(&report, &listing->caches[i]);
	report_end_list(&report);
	report_end(&report);
}
