// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The table of ioctls, and the steps that all of them share.
 *
 * A new ioctl needs its struct in the union, a row in the table, and a handler in the
 * ioctl-*.c file of its object. tests/abi/describe reads the union and the table.
 */
#include <linux/nospec.h>

#include "handlers.h"
#include "ioctl.h"

union rdmareg_cmd {
	struct rdmareg_ioc hdr;
	struct rdmareg_ioc_list list;
	struct rdmareg_ioc_list_holders list_holders;
	struct rdmareg_ioc_query query;
	struct rdmareg_ioc_domain_create domain_create;
	struct rdmareg_ioc_region_create region_create;
	struct rdmareg_ioc_deadline deadline;
	struct rdmareg_ioc_batch batch;
	struct rdmareg_ioc_address_create address_create;
	struct rdmareg_ioc_address_resolve address_resolve;
	struct rdmareg_ioc_address_reply address_reply;
	struct rdmareg_ioc_listen listen;
	struct rdmareg_ioc_accept accept;
	struct rdmareg_ioc_connect connect;
	struct rdmareg_ioc_dgram_create dgram_create;
	struct rdmareg_ioc_submit submit;
	struct rdmareg_ioc_reap reap;
	struct rdmareg_ioc_receive receive;
	struct rdmareg_ioc_ready ready;
	struct rdmareg_ioc_attach attach;
	struct rdmareg_ioc_arena_create arena_create;
	struct rdmareg_ioc_arena_import arena_import;
	struct rdmareg_ioc_arena_region arena_region;
	struct rdmareg_ioc_attach_arena attach_arena;
};

struct rdmareg_command {
	struct rdmareg_ioc_format format;
	int (*handler)(struct rdmareg_call *call);
	unsigned int types; /* allowed for the header's handle, or 0 */
	unsigned int timeout; /* the offset of timeout_ms, or 0 */
	bool own_lookup; /* the handler looks up the header's handle itself */
};

/*
 * @member is the ioctl's struct in union rdmareg_cmd. @last was that struct's last
 * field in its first release, and so sets the smallest size that is accepted.
 */
#define COMMAND(name, fn, member, last, ...)                            \
	[_IOC_NR(RDMAREG_IOC_##name) - RDMAREG_IOC_BASE] = {            \
		.handler = rdmareg_ioctl_##fn,                          \
		.format.size = sizeof_field(union rdmareg_cmd, member), \
		.format.min_size = offsetofend(union rdmareg_cmd,       \
					       member.last),            \
		__VA_ARGS__                                             \
	}

#define OUTPUTS .format.outputs = true
#define TIMED(member) .timeout = offsetof(union rdmareg_cmd, member.timeout_ms)

#define DOMAIN RDMAREG_TYPE_BIT(DOMAIN)
#define REGION RDMAREG_TYPE_BIT(REGION)
#define ARENA RDMAREG_TYPE_BIT(ARENA)
#define ADDRESS RDMAREG_TYPE_BIT(ADDRESS)
#define QUEUE (RDMAREG_TYPE_BIT(CONN) | RDMAREG_TYPE_BIT(DGRAM))
#define ENDPOINT (QUEUE | RDMAREG_TYPE_BIT(LISTENER))

static const struct rdmareg_command rdmareg_commands[] = {
	COMMAND(DESTROY, destroy, hdr, reserved, .own_lookup = true),
	COMMAND(REVOKE, revoke, hdr, reserved,
		.types = DOMAIN | REGION | ARENA),
	COMMAND(SHUTDOWN, shutdown, hdr, reserved, .types = ENDPOINT),
	COMMAND(LIST_DEVICES, list_devices, list, reserved, OUTPUTS),
	COMMAND(LIST_GIDS, list_gids, list, reserved, .types = DOMAIN, OUTPUTS),
	COMMAND(LIST_OBJECTS, list_objects, list, reserved, OUTPUTS),
	COMMAND(QUERY_DEVICE, query_device, query, info, .types = DOMAIN),
	COMMAND(QUERY_REGION, query_region, query, info, .types = REGION),
	COMMAND(QUERY_ADDRESS, query_address, query, info, .types = ADDRESS),
	COMMAND(QUERY_ENDPOINT, query_endpoint, query, info, .types = ENDPOINT),
	COMMAND(DOMAIN_CREATE, domain_create, domain_create, reserved, OUTPUTS),
	COMMAND(REGION_CREATE, region_create, region_create, reserved,
		.types = DOMAIN, OUTPUTS,
		.format.flags = RDMAREG_REGION_CREATE_IOVA),
	COMMAND(ADDRESS_CREATE, address_create, address_create, out_handle,
		.types = DOMAIN, OUTPUTS, TIMED(address_create)),
	COMMAND(ADDRESS_RESOLVE, address_resolve, address_resolve, out_handle,
		.types = DOMAIN, OUTPUTS, TIMED(address_resolve)),
	COMMAND(ADDRESS_REPLY, address_reply, address_reply, out_handle,
		.types = DOMAIN, OUTPUTS, TIMED(address_reply)),
	COMMAND(LISTEN, listen, listen, out_handle, OUTPUTS),
	COMMAND(ACCEPT, accept, accept, out_handle, .types = DOMAIN, OUTPUTS,
		TIMED(accept)),
	COMMAND(CONNECT, connect, connect, out_handle, .types = DOMAIN, OUTPUTS,
		TIMED(connect)),
	COMMAND(DGRAM_CREATE, dgram_create, dgram_create, reserved,
		.types = DOMAIN, OUTPUTS),
	COMMAND(SUBMIT, submit, submit, ops, .types = QUEUE),
	COMMAND(REAP, reap, reap, reserved, .types = QUEUE, OUTPUTS,
		.format.flags = RDMAREG_REAP_RESTART, TIMED(reap)),
	COMMAND(RECEIVE, receive, receive, out_sender, .types = QUEUE, OUTPUTS,
		.format.flags = RDMAREG_RECEIVE_IMMEDIATE, TIMED(receive)),
	COMMAND(ATTACH, attach, attach, reserved, OUTPUTS,
		.format.flags = RDMAREG_ATTACH_READ_ONLY),
	COMMAND(QUERY_SPAN, query_span, query, info,
		.types = RDMAREG_TYPE_BIT(SPAN)),
	COMMAND(WINDOW_CREATE, window_create, region_create, deadline_ms,
		.types = REGION, OUTPUTS,
		.format.flags = RDMAREG_REGION_CREATE_IOVA),
	COMMAND(DEADLINE, deadline, deadline, deadline_ms, .types = REGION),
	COMMAND(REGION_CREATE_BATCH, region_create_batch, batch, reserved,
		.types = DOMAIN),
	COMMAND(REGION_DESTROY_BATCH, region_destroy_batch, batch, reserved),
	COMMAND(QUERY_TOKEN, query_token, query, info, .types = REGION),
	COMMAND(LIST_LISTENERS, list_listeners, list, reserved, OUTPUTS),
	COMMAND(LIST_HOLDERS, list_holders, list_holders, reserved, OUTPUTS),
	COMMAND(READY, ready, ready, reserved, OUTPUTS),
	COMMAND(ARENA_CREATE, arena_create, arena_create, out_handle, OUTPUTS),
	COMMAND(ARENA_IMPORT, arena_import, arena_import, reserved, OUTPUTS),
	COMMAND(ARENA_REGION, arena_region, arena_region, reserved,
		.types = DOMAIN, OUTPUTS,
		.format.flags = RDMAREG_REGION_CREATE_IOVA),
	COMMAND(QUERY_ARENA, query_arena, query, info, .types = ARENA),
	COMMAND(LIST_ARENAS, list_arenas, list, reserved, OUTPUTS),
	COMMAND(ATTACH_ARENA, attach_arena, attach_arena, reserved, OUTPUTS,
		.format.flags = RDMAREG_ATTACH_READ_ONLY),
};

static const struct rdmareg_command *rdmareg_command(unsigned int nr)
{
	unsigned int index = nr - RDMAREG_IOC(0);

	if (index >= ARRAY_SIZE(rdmareg_commands))
		return NULL;
	index = array_index_nospec(index, ARRAY_SIZE(rdmareg_commands));
	return rdmareg_commands[index].handler ? &rdmareg_commands[index] :
						 NULL;
}

static int rdmareg_get_target(struct rdmareg_call *call,
			      const struct rdmareg_command *command)
{
	const struct rdmareg_ioc *hdr = call->cmd;

	if (command->types)
		return rdmareg_handle_get(&call->file->handles, hdr->handle,
					  command->types, &call->target,
					  &call->err);
	if (hdr->handle && !command->own_lookup)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	return 0;
}

/*
 * Writes the time that is left into the user's timeout_ms. Otherwise a call that
 * signals keep restarting would never time out.
 */
static void rdmareg_write_time_left(const s32 *timeout_ms, s32 __user *to,
				    unsigned long began)
{
	s64 left = (s64)*timeout_ms - jiffies_to_msecs(jiffies - began);

	if (*timeout_ms > 0)
		put_user(max_t(s64, left, 0), to);
}

static int rdmareg_dispatch(struct rdmareg_call *call,
			    const struct rdmareg_command *command,
			    unsigned long arg, u32 size)
{
	const struct rdmareg_ioc_format *format = &command->format;
	struct rdmareg_handles *handles = &call->file->handles;
	const struct rdmareg_ioc *hdr = call->cmd;
	unsigned long began = jiffies;
	int ret;

	ret = rdmareg_ioc_read(format, call->cmd, arg, size, &call->err);
	if (ret)
		return ret;
	ret = rdmareg_get_target(call, command);
	if (!ret)
		ret = command->handler(call);
	if (!ret)
		ret = rdmareg_ioc_write(format, call->cmd, arg, size,
					&call->err);

	if (!list_empty(&call->reserved)) {
		ret = rdmareg_handles_commit(handles, &call->reserved, ret,
					     &call->err);
		rdmareg_ended_update_charge(&handles->ended);
	}
	rdmareg_ref_put(&call->target);

	if (ret == -EINTR && command->timeout)
		rdmareg_write_time_left(call->cmd + command->timeout,
					(void __user *)arg + command->timeout,
					began);
	if (ret == -ENODEV)
		rdmareg_handle_wait_detached(handles, hdr->handle);
	return ret;
}

long rdmareg_ioctl(struct file *filp, unsigned int nr, unsigned long arg)
{
	const struct rdmareg_command *command = rdmareg_command(nr);
	union rdmareg_cmd cmd;
	struct rdmareg_call call = {
		.filp = filp,
		.file = filp->private_data,
		.cmd = &cmd,
		.reserved = LIST_HEAD_INIT(call.reserved),
	};
	struct rdmareg_ioc start;
	int ret;

	ret = rdmareg_ioc_read_start(&start, nr, arg, command);
	if (ret)
		return ret;
	if (!command)
		ret = rdmareg_fail_value(&call.err,
					 RDMAREG_CAUSE_UNKNOWN_COMMAND, nr);
	else if (call.file->mm != current->mm)
		ret = rdmareg_fail(&call.err, RDMAREG_CAUSE_OTHER_PROCESS);
	else
		ret = rdmareg_dispatch(&call, command, arg, start.size);
	if (!ret || !rdmareg_ioc_write_error(&start, &call.err))
		return ret;
	if (ret == -EINTR && call.restart)
		return -ERESTARTSYS;
	/* As for poll(), a signal handler ends the call, but job control does not. */
	return ret == -EINTR ? -ERESTARTNOHAND : ret;
}
