/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Tracepoints. Objects go by the numbers that listings give them. No event has
 * a key or a kernel address, and each name is escaped when it is recorded.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rdmareg

#if !defined(_TRACE_RDMAREG_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_RDMAREG_H

#include <linux/rdmareg.h>
#include <linux/tracepoint.h>

struct rdmareg_arena_map;
struct rdmareg_binding;
struct rdmareg_endpoint;

#define RDMAREG_TRACE_WORD 32

/* clang-format off */
TRACE_DEFINE_ENUM(RDMAREG_ACCESS_LOCAL_WRITE);
TRACE_DEFINE_ENUM(RDMAREG_ACCESS_REMOTE_WRITE);
TRACE_DEFINE_ENUM(RDMAREG_ACCESS_REMOTE_READ);
TRACE_DEFINE_ENUM(RDMAREG_ACCESS_REMOTE_ATOMIC);
TRACE_DEFINE_ENUM(RDMAREG_ACCESS_MW_BIND);
TRACE_DEFINE_ENUM(RDMAREG_ACCESS_ZERO_BASED);
TRACE_DEFINE_ENUM(RDMAREG_ACCESS_ON_DEMAND);
TRACE_DEFINE_ENUM(RDMAREG_ACCESS_HUGETLB);
TRACE_DEFINE_ENUM(RDMAREG_ACCESS_RELAXED_ORDERING);

#define rdmareg_show_access(access) __print_flags(access, ",",	\
	{ RDMAREG_ACCESS_LOCAL_WRITE, "local-write" },		\
	{ RDMAREG_ACCESS_REMOTE_WRITE, "remote-write" },	\
	{ RDMAREG_ACCESS_REMOTE_READ, "remote-read" },		\
	{ RDMAREG_ACCESS_REMOTE_ATOMIC, "remote-atomic" },	\
	{ RDMAREG_ACCESS_MW_BIND, "mw-bind" },			\
	{ RDMAREG_ACCESS_ZERO_BASED, "zero-based" },		\
	{ RDMAREG_ACCESS_ON_DEMAND, "on-demand" },		\
	{ RDMAREG_ACCESS_HUGETLB, "hugetlb" },			\
	{ RDMAREG_ACCESS_RELAXED_ORDERING, "relaxed-ordering" })

TRACE_DEFINE_ENUM(RDMAREG_REGION_USER);
TRACE_DEFINE_ENUM(RDMAREG_REGION_FAST);
TRACE_DEFINE_ENUM(RDMAREG_REGION_WINDOW);
TRACE_DEFINE_ENUM(RDMAREG_REGION_ARENA);

#define rdmareg_show_kind(kind) __print_flags(kind, ",",	\
	{ RDMAREG_REGION_USER, "user" },			\
	{ RDMAREG_REGION_FAST, "fast" },			\
	{ RDMAREG_REGION_WINDOW, "window" },			\
	{ RDMAREG_REGION_ARENA, "arena" })

TRACE_DEFINE_ENUM(RDMAREG_ARENA_USER);
TRACE_DEFINE_ENUM(RDMAREG_ARENA_DMABUF);
TRACE_DEFINE_ENUM(RDMAREG_ARENA_DRIVER);

#define rdmareg_show_arena_kind(kind) __print_flags(kind, ",",	\
	{ RDMAREG_ARENA_USER, "user" },				\
	{ RDMAREG_ARENA_DMABUF, "dma-buf" },			\
	{ RDMAREG_ARENA_DRIVER, "driver" })

TRACE_DEFINE_ENUM(RDMAREG_TYPE_CONN);
TRACE_DEFINE_ENUM(RDMAREG_TYPE_DGRAM);

#define rdmareg_show_type(type) __print_symbolic(type,		\
	{ RDMAREG_TYPE_CONN, "conn" },				\
	{ RDMAREG_TYPE_DGRAM, "dgram" })

TRACE_EVENT(rdmareg_fail,
	TP_PROTO(enum rdmareg_cause cause, int error, u64 value, u64 limit,
		 const char *caller),
	TP_ARGS(cause, error, value, limit, caller),
	TP_STRUCT__entry(
		__array(char, cause, RDMAREG_TRACE_WORD)
		__field(int, error)
		__field(u64, value)
		__field(u64, limit)
		__array(char, caller, RDMAREG_NAME_MAX)
	),
	TP_fast_assign(
		strscpy_pad(__entry->cause, rdmareg_cause_name(cause),
			    RDMAREG_TRACE_WORD);
		__entry->error = error;
		__entry->value = value;
		__entry->limit = limit;
		rdmareg_escape(__entry->caller, caller);
	),
	TP_printk("cause=%s error=%d value=%llu limit=%llu caller=%s",
		  __entry->cause, __entry->error, __entry->value,
		  __entry->limit, __entry->caller)
);

DECLARE_EVENT_CLASS(rdmareg_arena_class,
	TP_PROTO(const struct rdmareg_arena *arena),
	TP_ARGS(arena),
	TP_STRUCT__entry(
		__field(u32, id)
		__field(u32, kind)
		__field(u32, access)
		__field(u64, length)
		__array(char, owner, RDMAREG_NAME_MAX)
	),
	TP_fast_assign(
		__entry->id = arena->id;
		__entry->kind = arena->kind;
		__entry->access = arena->access;
		__entry->length = arena->length;
		rdmareg_escape(__entry->owner, arena->owner.name);
	),
	TP_printk("arena=%u length=%llu access=%s kind=%s owner=%s",
		  __entry->id, __entry->length,
		  rdmareg_show_access(__entry->access),
		  rdmareg_show_arena_kind(__entry->kind), __entry->owner)
);

DEFINE_EVENT(rdmareg_arena_class, rdmareg_arena_create,
	TP_PROTO(const struct rdmareg_arena *arena),
	TP_ARGS(arena)
);

DEFINE_EVENT(rdmareg_arena_class, rdmareg_arena_revoke,
	TP_PROTO(const struct rdmareg_arena *arena),
	TP_ARGS(arena)
);

DEFINE_EVENT(rdmareg_arena_class, rdmareg_arena_free,
	TP_PROTO(const struct rdmareg_arena *arena),
	TP_ARGS(arena)
);

DECLARE_EVENT_CLASS(rdmareg_arena_map_class,
	TP_PROTO(const struct rdmareg_arena *arena,
		 const struct rdmareg_arena_map *map),
	TP_ARGS(arena, map),
	TP_STRUCT__entry(
		__field(u32, id)
		__field(unsigned long, runs)
		__array(char, device, RDMAREG_NAME_MAX)
	),
	TP_fast_assign(
		__entry->id = arena->id;
		__entry->runs = map->runs.count;
		rdmareg_escape(__entry->device, map->hold->dev.device->name);
	),
	TP_printk("arena=%u device=%s runs=%lu", __entry->id, __entry->device,
		  __entry->runs)
);

DEFINE_EVENT(rdmareg_arena_map_class, rdmareg_arena_map,
	TP_PROTO(const struct rdmareg_arena *arena,
		 const struct rdmareg_arena_map *map),
	TP_ARGS(arena, map)
);

DEFINE_EVENT(rdmareg_arena_map_class, rdmareg_arena_unmap,
	TP_PROTO(const struct rdmareg_arena *arena,
		 const struct rdmareg_arena_map *map),
	TP_ARGS(arena, map)
);

DECLARE_EVENT_CLASS(rdmareg_device_class,
	TP_PROTO(const struct rdmareg_binding *binding),
	TP_ARGS(binding),
	TP_STRUCT__entry(
		__array(char, device, RDMAREG_NAME_MAX)
		__array(char, client, RDMAREG_NAME_MAX)
	),
	TP_fast_assign(
		rdmareg_escape(__entry->device, binding->device->name);
		rdmareg_escape(__entry->client, binding->client->name);
	),
	TP_printk("device=%s client=%s", __entry->device, __entry->client)
);

DEFINE_EVENT(rdmareg_device_class, rdmareg_device_add,
	TP_PROTO(const struct rdmareg_binding *binding),
	TP_ARGS(binding)
);

DEFINE_EVENT(rdmareg_device_class, rdmareg_device_remove,
	TP_PROTO(const struct rdmareg_binding *binding),
	TP_ARGS(binding)
);

DEFINE_EVENT(rdmareg_device_class, rdmareg_device_free,
	TP_PROTO(const struct rdmareg_binding *binding),
	TP_ARGS(binding)
);

DECLARE_EVENT_CLASS(rdmareg_domain_class,
	TP_PROTO(const struct rdmareg_domain *domain),
	TP_ARGS(domain),
	TP_STRUCT__entry(
		__field(u32, domain)
		__array(char, device, RDMAREG_NAME_MAX)
		__array(char, owner, RDMAREG_NAME_MAX)
		__field(pid_t, owner_pid)
	),
	TP_fast_assign(
		__entry->domain = domain->id;
		rdmareg_escape(__entry->device, domain->device->name);
		rdmareg_escape(__entry->owner, rdmareg_domain_owner(domain));
		__entry->owner_pid = pid_nr(domain->process.pid);
	),
	TP_printk("domain=%u device=%s owner=%s owner_pid=%d", __entry->domain,
		  __entry->device, __entry->owner, __entry->owner_pid)
);

DEFINE_EVENT(rdmareg_domain_class, rdmareg_domain_create,
	TP_PROTO(const struct rdmareg_domain *domain),
	TP_ARGS(domain)
);

DEFINE_EVENT(rdmareg_domain_class, rdmareg_domain_revoke,
	TP_PROTO(const struct rdmareg_domain *domain),
	TP_ARGS(domain)
);

DEFINE_EVENT(rdmareg_domain_class, rdmareg_domain_free,
	TP_PROTO(const struct rdmareg_domain *domain),
	TP_ARGS(domain)
);

TRACE_EVENT(rdmareg_region_create,
	TP_PROTO(const struct rdmareg_region *region),
	TP_ARGS(region),
	TP_STRUCT__entry(
		__field(u32, domain)
		__field(u32, id)
		__field(u32, parent)
		__field(u64, addr)
		__field(u64, length)
		__field(u32, access)
		__field(u32, kind)
	),
	TP_fast_assign(
		__entry->domain = region->domain->id;
		__entry->id = region->member.id;
		__entry->parent = region->parent ? region->parent->member.id : 0;
		__entry->addr = region->user_addr;
		__entry->length = region->length;
		__entry->access = region->access;
		__entry->kind = region->kind;
	),
	TP_printk("domain=%u id=%u parent=%u addr=0x%llx length=%llu access=%s kind=%s",
		  __entry->domain, __entry->id, __entry->parent, __entry->addr,
		  __entry->length, rdmareg_show_access(__entry->access),
		  rdmareg_show_kind(__entry->kind))
);

TRACE_EVENT(rdmareg_region_revoke,
	TP_PROTO(const struct rdmareg_region *region, enum rdmareg_cause why),
	TP_ARGS(region, why),
	TP_STRUCT__entry(
		__field(u32, domain)
		__field(u32, id)
		__array(char, why, RDMAREG_TRACE_WORD)
	),
	TP_fast_assign(
		__entry->domain = region->domain->id;
		__entry->id = region->member.id;
		strscpy_pad(__entry->why, rdmareg_cause_name(why),
			    RDMAREG_TRACE_WORD);
	),
	TP_printk("domain=%u id=%u why=%s", __entry->domain, __entry->id,
		  __entry->why)
);

TRACE_EVENT(rdmareg_region_free,
	TP_PROTO(const struct rdmareg_region *region, int error),
	TP_ARGS(region, error),
	TP_STRUCT__entry(
		__field(u32, domain)
		__field(u32, id)
		__field(int, error)
	),
	TP_fast_assign(
		__entry->domain = region->domain->id;
		__entry->id = region->member.id;
		__entry->error = error;
	),
	TP_printk("domain=%u id=%u error=%d", __entry->domain, __entry->id,
		  __entry->error)
);

DECLARE_EVENT_CLASS(rdmareg_pool_class,
	TP_PROTO(const struct rdmareg_pool *pool),
	TP_ARGS(pool),
	TP_STRUCT__entry(
		__field(u32, domain)
		__field(u32, id)
		__field(u32, size)
		__field(u64, quarantined)
	),
	TP_fast_assign(
		__entry->domain = pool->domain->id;
		__entry->id = pool->member.id;
		__entry->size = READ_ONCE(pool->size);
		__entry->quarantined = READ_ONCE(pool->quarantined);
	),
	TP_printk("domain=%u id=%u size=%u quarantined=%llu", __entry->domain,
		  __entry->id, __entry->size, __entry->quarantined)
);

DEFINE_EVENT(rdmareg_pool_class, rdmareg_pool_create,
	TP_PROTO(const struct rdmareg_pool *pool),
	TP_ARGS(pool)
);

DEFINE_EVENT(rdmareg_pool_class, rdmareg_pool_grow,
	TP_PROTO(const struct rdmareg_pool *pool),
	TP_ARGS(pool)
);

DEFINE_EVENT(rdmareg_pool_class, rdmareg_pool_quarantine,
	TP_PROTO(const struct rdmareg_pool *pool),
	TP_ARGS(pool)
);

DEFINE_EVENT(rdmareg_pool_class, rdmareg_pool_fence,
	TP_PROTO(const struct rdmareg_pool *pool),
	TP_ARGS(pool)
);

DEFINE_EVENT(rdmareg_pool_class, rdmareg_pool_free,
	TP_PROTO(const struct rdmareg_pool *pool),
	TP_ARGS(pool)
);

TRACE_EVENT(rdmareg_pool_fail,
	TP_PROTO(const struct rdmareg_pool *pool, const char *step, int error),
	TP_ARGS(pool, step, error),
	TP_STRUCT__entry(
		__field(u32, domain)
		__field(u32, id)
		__array(char, step, RDMAREG_TRACE_WORD)
		__field(int, error)
	),
	TP_fast_assign(
		__entry->domain = pool->domain->id;
		__entry->id = pool->member.id;
		strscpy_pad(__entry->step, step, RDMAREG_TRACE_WORD);
		__entry->error = error;
	),
	TP_printk("domain=%u id=%u step=%s error=%d", __entry->domain,
		  __entry->id, __entry->step, __entry->error)
);

TRACE_EVENT(rdmareg_request_fail,
	TP_PROTO(const struct ib_device *device, const char *request,
		 const struct ib_wc *wc),
	TP_ARGS(device, request, wc),
	TP_STRUCT__entry(
		__array(char, device, RDMAREG_NAME_MAX)
		__array(char, request, RDMAREG_TRACE_WORD)
		__field(u32, status)
		__field(u32, vendor_err)
	),
	TP_fast_assign(
		rdmareg_escape(__entry->device, device->name);
		strscpy_pad(__entry->request, request, RDMAREG_TRACE_WORD);
		__entry->status = wc->status;
		__entry->vendor_err = wc->vendor_err;
	),
	TP_printk("device=%s request=%s status=%u vendor_err=%#x",
		  __entry->device, __entry->request, __entry->status,
		  __entry->vendor_err)
);

DECLARE_EVENT_CLASS(rdmareg_span_class,
	TP_PROTO(const struct rdmareg_span *span),
	TP_ARGS(span),
	TP_STRUCT__entry(
		__field(u32, domain)
		__field(u32, id)
		__field(u64, addr)
		__field(u64, length)
		__field(u32, keys)
		__field(u32, access)
	),
	TP_fast_assign(
		__entry->domain = span->domain_id;
		__entry->id = span->member.id;
		__entry->addr = span->user_addr;
		__entry->length = span->length;
		__entry->keys = span->nkeys;
		__entry->access = span->access;
	),
	TP_printk("domain=%u id=%u addr=0x%llx length=%llu keys=%u access=%s",
		  __entry->domain, __entry->id, __entry->addr, __entry->length,
		  __entry->keys, rdmareg_show_access(__entry->access))
);

DEFINE_EVENT(rdmareg_span_class, rdmareg_span_create,
	TP_PROTO(const struct rdmareg_span *span),
	TP_ARGS(span)
);

DEFINE_EVENT(rdmareg_span_class, rdmareg_span_retire,
	TP_PROTO(const struct rdmareg_span *span),
	TP_ARGS(span)
);

DEFINE_EVENT(rdmareg_span_class, rdmareg_span_remove,
	TP_PROTO(const struct rdmareg_span *span),
	TP_ARGS(span)
);

DEFINE_EVENT(rdmareg_span_class, rdmareg_span_free,
	TP_PROTO(const struct rdmareg_span *span),
	TP_ARGS(span)
);

DECLARE_EVENT_CLASS(rdmareg_attach_point_class,
	TP_PROTO(u32 domain, u32 id, const char *name),
	TP_ARGS(domain, id, name),
	TP_STRUCT__entry(
		__field(u32, domain)
		__field(u32, id)
		__array(char, name, RDMAREG_NAME_MAX)
	),
	TP_fast_assign(
		__entry->domain = domain;
		__entry->id = id;
		rdmareg_escape(__entry->name, name);
	),
	TP_printk("domain=%u id=%u name=%s", __entry->domain, __entry->id,
		  __entry->name)
);

DEFINE_EVENT(rdmareg_attach_point_class, rdmareg_attach_point_create,
	TP_PROTO(u32 domain, u32 id, const char *name),
	TP_ARGS(domain, id, name)
);

DEFINE_EVENT(rdmareg_attach_point_class, rdmareg_attach_point_free,
	TP_PROTO(u32 domain, u32 id, const char *name),
	TP_ARGS(domain, id, name)
);

DECLARE_EVENT_CLASS(rdmareg_address_class,
	TP_PROTO(const struct rdmareg_address *address),
	TP_ARGS(address),
	TP_STRUCT__entry(
		__field(u32, domain)
		__field(u32, id)
		__field(u32, port)
		__array(u8, dgid, sizeof(union ib_gid))
	),
	TP_fast_assign(
		__entry->domain = address->domain->id;
		__entry->id = address->member.id;
		__entry->port = address->path.attr.port;
		memcpy(__entry->dgid, address->path.attr.dgid,
		       sizeof(__entry->dgid));
	),
	TP_printk("domain=%u id=%u port=%u dgid=%pI6c", __entry->domain,
		  __entry->id, __entry->port, __entry->dgid)
);

DEFINE_EVENT(rdmareg_address_class, rdmareg_address_create,
	TP_PROTO(const struct rdmareg_address *address),
	TP_ARGS(address)
);

DEFINE_EVENT(rdmareg_address_class, rdmareg_address_stale,
	TP_PROTO(const struct rdmareg_address *address),
	TP_ARGS(address)
);

DEFINE_EVENT(rdmareg_address_class, rdmareg_address_free,
	TP_PROTO(const struct rdmareg_address *address),
	TP_ARGS(address)
);

DECLARE_EVENT_CLASS(rdmareg_listener_class,
	TP_PROTO(const struct rdmareg_sockaddr *local),
	TP_ARGS(local),
	TP_STRUCT__entry(
		__array(u8, local, sizeof(struct rdmareg_sockaddr))
	),
	TP_fast_assign(
		memcpy(__entry->local, local, sizeof(__entry->local));
	),
	TP_printk("local=%pISpc", __entry->local)
);

DEFINE_EVENT(rdmareg_listener_class, rdmareg_listener_create,
	TP_PROTO(const struct rdmareg_sockaddr *local),
	TP_ARGS(local)
);

DEFINE_EVENT(rdmareg_listener_class, rdmareg_listener_free,
	TP_PROTO(const struct rdmareg_sockaddr *local),
	TP_ARGS(local)
);

TRACE_EVENT(rdmareg_listener_end,
	TP_PROTO(const struct rdmareg_sockaddr *local, enum rdmareg_cause why),
	TP_ARGS(local, why),
	TP_STRUCT__entry(
		__array(u8, local, sizeof(struct rdmareg_sockaddr))
		__array(char, why, RDMAREG_TRACE_WORD)
	),
	TP_fast_assign(
		memcpy(__entry->local, local, sizeof(__entry->local));
		strscpy_pad(__entry->why, rdmareg_cause_name(why),
			    RDMAREG_TRACE_WORD);
	),
	TP_printk("local=%pISpc why=%s", __entry->local, __entry->why)
);

TRACE_EVENT(rdmareg_conn_create,
	TP_PROTO(const struct rdmareg_endpoint *ep),
	TP_ARGS(ep),
	TP_STRUCT__entry(
		__field(u32, domain)
		__field(u32, id)
		__field(u32, qpn)
		__array(u8, local, sizeof(struct rdmareg_sockaddr))
		__array(u8, peer, sizeof(struct rdmareg_sockaddr))
	),
	TP_fast_assign(
		__entry->domain = ep->domain->id;
		__entry->id = ep->member.id;
		__entry->qpn = ep->qp->qp_num;
		memcpy(__entry->local, &ep->local, sizeof(__entry->local));
		memcpy(__entry->peer, &ep->peer, sizeof(__entry->peer));
	),
	TP_printk("domain=%u id=%u qpn=%u local=%pISpc peer=%pISpc",
		  __entry->domain, __entry->id, __entry->qpn, __entry->local,
		  __entry->peer)
);

TRACE_EVENT(rdmareg_dgram_create,
	TP_PROTO(const struct rdmareg_endpoint *ep),
	TP_ARGS(ep),
	TP_STRUCT__entry(
		__field(u32, domain)
		__field(u32, id)
		__field(u32, qpn)
		__field(u32, port)
	),
	TP_fast_assign(
		__entry->domain = ep->domain->id;
		__entry->id = ep->member.id;
		__entry->qpn = ep->qp->qp_num;
		__entry->port = ep->port;
	),
	TP_printk("domain=%u id=%u qpn=%u port=%u", __entry->domain,
		  __entry->id, __entry->qpn, __entry->port)
);

DECLARE_EVENT_CLASS(rdmareg_endpoint_class,
	TP_PROTO(const struct rdmareg_endpoint *ep, enum rdmareg_cause why),
	TP_ARGS(ep, why),
	TP_STRUCT__entry(
		__field(u32, domain)
		__field(u32, id)
		__field(u32, type)
		__array(char, why, RDMAREG_TRACE_WORD)
	),
	TP_fast_assign(
		__entry->domain = ep->domain->id;
		__entry->id = ep->member.id;
		__entry->type = ep->ops->type;
		strscpy_pad(__entry->why, rdmareg_cause_name(why),
			    RDMAREG_TRACE_WORD);
	),
	TP_printk("domain=%u id=%u type=%s why=%s", __entry->domain,
		  __entry->id, rdmareg_show_type(__entry->type), __entry->why)
);

DEFINE_EVENT(rdmareg_endpoint_class, rdmareg_endpoint_end,
	TP_PROTO(const struct rdmareg_endpoint *ep, enum rdmareg_cause why),
	TP_ARGS(ep, why)
);

DEFINE_EVENT(rdmareg_endpoint_class, rdmareg_endpoint_free,
	TP_PROTO(const struct rdmareg_endpoint *ep, enum rdmareg_cause why),
	TP_ARGS(ep, why)
);

/* clang-format on */

#endif

#include <trace/define_trace.h>
