// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The RDMAREG_IOC_LIST_* ioctls, or "listings", each of which fills a user's array
 * with devices, GIDs, objects, listeners, arenas or the holders of regions. No lock is
 * held while an element is copied out, so a cursor records where the next element is.
 */
#include <linux/capability.h>
#include <linux/sched/signal.h>

#include "../base/domain.h"
#include "../base/gid.h"
#include "../base/listing.h"
#include "../mr/arena.h"
#include "handlers.h"

union rdmareg_element {
	struct rdmareg_device_info device;
	struct rdmareg_gid_info gid;
	struct rdmareg_entry entry;
	struct rdmareg_holder holder;
	struct rdmareg_listener_info listener;
	struct rdmareg_arena_info arena;
};

typedef bool rdmareg_next_fn(void *source, u64 *cursor,
			     union rdmareg_element *element);

static int rdmareg_list(struct rdmareg_call *call, rdmareg_next_fn *next,
			void *source, size_t size, size_t min_size)
{
	struct rdmareg_ioc_list *cmd = call->cmd;
	union rdmareg_element element;
	int ret;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_array_check(&cmd->entries, min_size, &call->err);

	cmd->out_cursor = cmd->cursor;
	cmd->out_count = 0;
	while (!ret && cmd->out_count < cmd->entries.count &&
	       next(source, &cmd->out_cursor, &element)) {
		ret = rdmareg_array_write(&cmd->entries, cmd->out_count++,
					  &element, size, &call->err);
		cond_resched();
	}
	return ret;
}

static bool rdmareg_next_device(void *net, u64 *cursor,
				union rdmareg_element *element)
{
	struct rdmareg_binding *binding;
	bool found = false;

	while (!found &&
	       (binding = rdmareg_binding_next(&rdmareg_dev_client, cursor))) {
		found = rdma_dev_access_netns(binding->device, net);
		if (found)
			rdmareg_device_query(binding->device, &element->device);
		rdmareg_binding_put(binding);
	}
	return found;
}

int rdmareg_ioctl_list_devices(struct rdmareg_call *call)
{
	return rdmareg_list(call, rdmareg_next_device, current->nsproxy->net_ns,
			    sizeof(struct rdmareg_device_info),
			    offsetofend(struct rdmareg_device_info,
					max_fast_length));
}

static bool rdmareg_next_gid(void *source, u64 *cursor,
			     union rdmareg_element *element)
{
	struct rdmareg_domain *domain = source;
	const struct ib_gid_attr *gid;

	gid = rdmareg_gid_next(domain->device, rdmareg_domain_net(domain),
			       cursor);
	if (!gid)
		return false;
	element->gid = (struct rdmareg_gid_info){
		.port = gid->port_num,
		.index = gid->index,
		.type = rdmareg_gid_type(gid),
		.ifindex = rdmareg_gid_ifindex(gid),
	};
	memcpy(element->gid.gid, gid->gid.raw, sizeof(element->gid.gid));
	rdma_put_gid_attr(gid);
	return true;
}

int rdmareg_ioctl_list_gids(struct rdmareg_call *call)
{
	return rdmareg_list(call, rdmareg_next_gid, call->target.object,
			    sizeof(struct rdmareg_gid_info),
			    offsetofend(struct rdmareg_gid_info, ifindex));
}

static bool rdmareg_next_object(void *all, u64 *cursor,
				union rdmareg_element *element)
{
	return rdmareg_listing_next(cursor, *(bool *)all, &element->entry);
}

static bool rdmareg_may_list_all(void)
{
	return ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN);
}

int rdmareg_ioctl_list_objects(struct rdmareg_call *call)
{
	bool all = rdmareg_may_list_all();

	return rdmareg_list(call, rdmareg_next_object, &all,
			    sizeof(struct rdmareg_entry),
			    offsetofend(struct rdmareg_entry, info.room));
}

/* Describes the open's first listener from the handle *@id on, if it has one. */
static bool rdmareg_describe_listener(struct rdmareg_file *file,
				      unsigned long *id,
				      struct rdmareg_listener_info *info)
{
	struct rdmareg_endpoint_info endpoint;
	struct rdmareg_ref ref;

	if (!rdmareg_handle_next_listener(&file->handles, id, &ref))
		return false;
	rdmareg_listener_query(ref.object, &endpoint);
	rdmareg_ref_put(&ref);

	*info = (struct rdmareg_listener_info){
		.local = endpoint.local,
		.pid = pid_vnr(file->pid),
		.uid = from_kuid_munged(current_user_ns(), file->uid),
		.backlog = endpoint.depth,
		.pending = endpoint.pending,
		.ended = endpoint.ended,
	};
	strscpy(info->owner, file->comm, sizeof(info->owner));
	return true;
}

/* The cursor has the open's number in its upper half, and a handle in its lower. */
static bool rdmareg_next_listener(void *all, u64 *cursor,
				  union rdmareg_element *element)
{
	unsigned long first = upper_32_bits(*cursor), number, id;
	struct rdmareg_file *file;

	for (number = first; (file = rdmareg_file_next(&number)); number++) {
		bool found = *(bool *)all ||
			     rdmareg_owner_is_caller(file->uid, file->pid);

		id = number == first ? lower_32_bits(*cursor) : 0;
		found = found && rdmareg_describe_listener(file, &id,
							   &element->listener);
		rdmareg_file_put(file);
		if (found) {
			*cursor = ((u64)number << 32 | id) + 1;
			return true;
		}
		cond_resched();
	}
	return false;
}

int rdmareg_ioctl_list_listeners(struct rdmareg_call *call)
{
	bool all = rdmareg_may_list_all();

	return rdmareg_list(call, rdmareg_next_listener, &all,
			    sizeof(struct rdmareg_listener_info),
			    offsetofend(struct rdmareg_listener_info,
					reserved));
}

static bool rdmareg_next_arena(void *all, u64 *cursor,
			       union rdmareg_element *element)
{
	return rdmareg_arena_next(cursor, *(bool *)all, &element->arena);
}

int rdmareg_ioctl_list_arenas(struct rdmareg_call *call)
{
	bool all = rdmareg_may_list_all();

	return rdmareg_list(call, rdmareg_next_arena, &all,
			    sizeof(struct rdmareg_arena_info),
			    offsetofend(struct rdmareg_arena_info, owner));
}

struct rdmareg_holders_source {
	u32 domain;
	bool all;
};

static bool rdmareg_next_holder(void *arg, u64 *cursor,
				union rdmareg_element *element)
{
	const struct rdmareg_holders_source *source = arg;

	return rdmareg_listing_next_holder(source->domain, cursor, source->all,
					   &element->holder);
}

int rdmareg_ioctl_list_holders(struct rdmareg_call *call)
{
	const struct rdmareg_ioc_list_holders *cmd = call->cmd;
	struct rdmareg_holders_source source = {
		.domain = cmd->domain,
		.all = rdmareg_may_list_all(),
	};

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	return rdmareg_list(call, rdmareg_next_holder, &source,
			    sizeof(struct rdmareg_holder),
			    offsetofend(struct rdmareg_holder, count));
}
