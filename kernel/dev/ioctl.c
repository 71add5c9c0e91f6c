// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Dispatch: all that is the same for every ioctl. */
#include <linux/nospec.h>
#include <linux/sizes.h>

#include "dev.h"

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
};

struct rdmareg_command {
	int (*handler)(struct rdmareg_call *call);
	unsigned int size;
	unsigned int min_size; /* as first released */
	unsigned int flags; /* those that are defined */
	unsigned int types; /* of the header's handle; 0 if it takes none */
	unsigned int timeout; /* the offset of timeout_ms, or 0 */
	bool own_lookup; /* the handler deals with that handle itself */
	bool outputs;
};

static int rdmareg_ioctl_destroy(struct rdmareg_call *call)
{
	const struct rdmareg_ioc *cmd = call->cmd;

	return rdmareg_handle_destroy(call->file, cmd->handle, &call->err);
}

static int rdmareg_ioctl_revoke(struct rdmareg_call *call)
{
	const struct rdmareg_ioc *cmd = call->cmd;
	int ret;

	rdmareg_ended_mark(call->file, cmd->handle);
	ret = call->target.kind->revoke(call->target.object, &call->err);
	if (call->target.kind->type == RDMAREG_TYPE_DOMAIN)
		rdmareg_ended_mark_all(call->file);
	return ret;
}

/* @last is the field that ended the struct, @member, when it was released. */
#define COMMAND(name, fn, member, last, ...)                             \
	[_IOC_NR(RDMAREG_IOC_##name) - RDMAREG_IOC_BASE] = {             \
		.handler = rdmareg_ioctl_##fn,                           \
		.size = sizeof_field(union rdmareg_cmd, member),         \
		.min_size = offsetofend(union rdmareg_cmd, member.last), \
		__VA_ARGS__                                              \
	}

#define TIMED(member) .timeout = offsetof(union rdmareg_cmd, member.timeout_ms)

#define DOMAIN RDMAREG_TYPE_BIT(DOMAIN)
#define REGION RDMAREG_TYPE_BIT(REGION)
#define ADDRESS RDMAREG_TYPE_BIT(ADDRESS)
#define QUEUE (RDMAREG_TYPE_BIT(CONN) | RDMAREG_TYPE_BIT(DGRAM))
#define ENDPOINT (QUEUE | RDMAREG_TYPE_BIT(LISTENER))

static const struct rdmareg_command rdmareg_commands[] = {
	COMMAND(DESTROY, destroy, hdr, reserved, .own_lookup = true),
	COMMAND(REVOKE, revoke, hdr, reserved, .types = DOMAIN | REGION),
	COMMAND(SHUTDOWN, shutdown, hdr, reserved, .types = ENDPOINT),
	COMMAND(LIST_DEVICES, list_devices, list, reserved, .outputs = true),
	COMMAND(LIST_GIDS, list_gids, list, reserved, .types = DOMAIN,
		.outputs = true),
	COMMAND(LIST_OBJECTS, list_objects, list, reserved, .outputs = true),
	COMMAND(QUERY_DEVICE, query_device, query, info, .types = DOMAIN),
	COMMAND(QUERY_REGION, query_region, query, info, .types = REGION),
	COMMAND(QUERY_ADDRESS, query_address, query, info, .types = ADDRESS),
	COMMAND(QUERY_ENDPOINT, query_endpoint, query, info, .types = ENDPOINT),
	COMMAND(DOMAIN_CREATE, domain_create, domain_create, reserved,
		.outputs = true),
	COMMAND(REGION_CREATE, region_create, region_create, reserved,
		.types = DOMAIN, .outputs = true,
		.flags = RDMAREG_REGION_CREATE_IOVA),
	COMMAND(ADDRESS_CREATE, address_create, address_create, out_handle,
		.types = DOMAIN, .outputs = true, TIMED(address_create)),
	COMMAND(ADDRESS_RESOLVE, address_resolve, address_resolve, out_handle,
		.types = DOMAIN, .outputs = true, TIMED(address_resolve)),
	COMMAND(ADDRESS_REPLY, address_reply, address_reply, out_handle,
		.types = DOMAIN, .outputs = true, TIMED(address_reply)),
	COMMAND(LISTEN, listen, listen, out_handle, .outputs = true),
	COMMAND(ACCEPT, accept, accept, out_handle, .types = DOMAIN,
		.outputs = true, TIMED(accept)),
	COMMAND(CONNECT, connect, connect, out_handle, .types = DOMAIN,
		.outputs = true, TIMED(connect)),
	COMMAND(DGRAM_CREATE, dgram_create, dgram_create, reserved,
		.types = DOMAIN, .outputs = true),
	COMMAND(SUBMIT, submit, submit, ops, .types = QUEUE),
	COMMAND(REAP, reap, reap, reserved, .types = QUEUE, .outputs = true,
		.flags = RDMAREG_REAP_RESTART, TIMED(reap)),
	COMMAND(RECEIVE, receive, receive, out_sender, .types = QUEUE,
		.outputs = true, .flags = RDMAREG_RECEIVE_IMMEDIATE,
		TIMED(receive)),
	COMMAND(ATTACH, attach, attach, reserved, .outputs = true,
		.flags = RDMAREG_ATTACH_READ_ONLY),
	COMMAND(QUERY_SPAN, query_span, query, info,
		.types = RDMAREG_TYPE_BIT(SPAN)),
	COMMAND(WINDOW_CREATE, window_create, region_create, deadline_ms,
		.types = REGION, .outputs = true,
		.flags = RDMAREG_REGION_CREATE_IOVA),
	COMMAND(DEADLINE, deadline, deadline, deadline_ms, .types = REGION),
	COMMAND(REGION_CREATE_BATCH, region_create_batch, batch, reserved,
		.types = DOMAIN),
	COMMAND(REGION_DESTROY_BATCH, region_destroy_batch, batch, reserved),
	COMMAND(QUERY_TOKEN, query_token, query, info, .types = REGION),
	COMMAND(LIST_LISTENERS, list_listeners, list, reserved,
		.outputs = true),
	COMMAND(LIST_HOLDERS, list_holders, list_holders, reserved,
		.outputs = true),
	COMMAND(READY, ready, ready, reserved, .outputs = true),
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

/* Checks the header, and looks up its handle. */
static int rdmareg_take_header(struct rdmareg_call *call,
			       const struct rdmareg_command *command)
{
	const struct rdmareg_ioc *hdr = call->cmd;

	if (hdr->flags & ~command->flags)
		return rdmareg_fail_value(&call->err,
					  RDMAREG_CAUSE_UNKNOWN_FLAG,
					  hdr->flags & ~command->flags);
	if (hdr->reserved ||
	    (hdr->handle && !command->types && !command->own_lookup))
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	if (!command->types)
		return 0;
	return rdmareg_handle_get(call->file, hdr->handle, command->types,
				  &call->target, &call->err);
}

/* Without this, a call that is restarted often enough would never time out. */
static void rdmareg_charge_timeout(const s32 *given, s32 __user *next,
				   unsigned long since)
{
	s64 left = (s64)*given - jiffies_to_msecs(jiffies - since);

	if (*given > 0)
		put_user(max_t(s64, left, 0), next);
}

static int rdmareg_dispatch(struct rdmareg_call *call,
			    const struct rdmareg_command *command,
			    unsigned long arg, u32 size)
{
	/* The struct is read and written as an array of one. */
	struct rdmareg_ioc_array user = { arg, 1, size };
	size_t known = min(size, command->size);
	unsigned long began = jiffies;
	int ret;

	ret = rdmareg_array_check(&user, command->min_size, &call->err);
	if (!ret)
		ret = rdmareg_array_read(&user, 0, call->cmd, command->size,
					 &call->err);
	if (ret)
		return ret;

	/* Some handlers cannot be undone, so try the way back first. */
	user.size = known;
	if (command->outputs)
		ret = rdmareg_array_write(&user, 0, call->cmd, known,
					  &call->err);
	if (!ret)
		ret = rdmareg_take_header(call, command);
	if (!ret)
		ret = command->handler(call);
	if (!ret && command->outputs)
		ret = rdmareg_array_write(&user, 0, call->cmd, known,
					  &call->err);

	if (call->created) {
		ret = rdmareg_handle_commit(call, ret);
		rdmareg_ended_note_charge(call->file);
	}
	rdmareg_ref_put(&call->target);

	if (ret == -EINTR && command->timeout)
		rdmareg_charge_timeout(call->cmd + command->timeout,
				       (void __user *)arg + command->timeout,
				       began);
	if (ret == -ENODEV)
		rdmareg_handle_settle(call->file,
				      ((struct rdmareg_ioc *)call->cmd)->handle);
	return ret;
}

long rdmareg_ioctl(struct file *filp, unsigned int nr, unsigned long arg)
{
	const struct rdmareg_command *command = rdmareg_command(nr);
	union rdmareg_cmd cmd;
	struct rdmareg_call call = { .cmd = &cmd };
	struct rdmareg_ioc start;
	int ret;

	/* Another driver's ioctl has no header of ours to report through. */
	if (nr < RDMAREG_IOC(0) || nr > _IO(RDMAREG_IOC_TYPE, U8_MAX))
		return -ENOTTY;
	if (copy_from_user(&start, (void __user *)arg,
			   offsetofend(struct rdmareg_ioc, error)))
		return command ? -EFAULT : -ENOTTY;

	call.file = rdmareg_file_of(filp, -1, &call.err);
	if (!command)
		ret = rdmareg_fail_value(&call.err,
					 RDMAREG_CAUSE_UNKNOWN_COMMAND, nr);
	else if (IS_ERR(call.file))
		ret = PTR_ERR(call.file);
	else
		ret = rdmareg_dispatch(&call, command, arg, start.size);
	if (!ret)
		return 0;

	/* The errno matters more than its cause, if that cannot be written. */
	if (start.error &&
	    start.size >= offsetofend(struct rdmareg_ioc, error) &&
	    copy_to_user(u64_to_user_ptr(start.error), &call.err,
			 sizeof(call.err)))
		return ret;
	if (ret == -EINTR && call.restart)
		return -ERESTARTSYS;
	/* As for poll(): a handler ends the call, but job control does not. */
	return ret == -EINTR ? -ERESTARTNOHAND : ret;
}
