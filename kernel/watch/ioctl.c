// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ioctls of /dev/rdmareg-watch, which have the format of /dev/rdmareg's. */
#include <linux/compat.h>
#include <linux/mm.h>
#include <linux/nospec.h>

#include "file.h"
#include "ioctl.h"
#include "../../common/ioctl-format.h"

union watch_cmd {
	struct rdmareg_ioc hdr;
	struct rdmareg_ioc_watch_table table;
	struct rdmareg_ioc_watch watch;
	struct rdmareg_ioc_watch_events events;
	struct rdmareg_ioc_watch_frames frames;
	struct rdmareg_ioc_list list;
};

struct watch_call {
	struct watch_file *file;
	union watch_cmd cmd;
	struct rdmareg_error err;
};

struct watch_command {
	unsigned int nr;
	int (*handler)(struct watch_call *call);
	struct rdmareg_ioc_format format;
};

static int check_range(u64 addr, u64 length, struct rdmareg_error *err)
{
	u64 end;

	if (check_add_overflow(addr, length, &end) ||
	    end > (ULONG_MAX & PAGE_MASK))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_WRAPS, addr);
	/* A 32-bit process's addresses wrap sooner than the kernel's. */
	if (in_compat_syscall() && addr <= U32_MAX && end > (u32)PAGE_MASK)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_WRAPS, addr);
	/* A tagged pointer can be pinned, but MMU notifiers report untagged addresses. */
	if (end > TASK_SIZE_MAX)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_NOT_MAPPED, addr);
	return 0;
}

/* Returns the caller's table, if it has one and *@index is within it. */
static struct watch_table *table_for_index(struct watch_call *call, u32 *index)
{
	struct watch_table *table = watch_file_table(call->file);

	if (!table)
		return ERR_PTR(rdmareg_fail(&call->err,
					    RDMAREG_CAUSE_NO_WATCH_TABLE));
	if (*index >= table->size)
		return ERR_PTR(rdmareg_fail_limit(&call->err,
						  RDMAREG_CAUSE_BAD_SLOT,
						  *index, table->size - 1));
	*index = array_index_nospec(*index, table->size);
	return table;
}

static int ioctl_table(struct watch_call *call)
{
	const struct rdmareg_ioc_watch_table *cmd = &call->cmd.table;
	struct watch_file *file = call->file;
	struct watch_table *table;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	if (!cmd->slots)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_ZERO_LENGTH);
	if (cmd->slots > RDMAREG_WATCH_MAX_SLOTS)
		return rdmareg_fail_limit(&call->err, RDMAREG_CAUSE_BAD_SLOT,
					  cmd->slots, RDMAREG_WATCH_MAX_SLOTS);

	table = watch_table_create(cmd->slots, cmd->hdr.flags, file->account,
				   &file->poll, &call->err);
	if (IS_ERR(table))
		return PTR_ERR(table);
	if (!cmpxchg(&file->table, NULL, table))
		return 0;
	watch_table_destroy(table);
	return rdmareg_fail(&call->err, RDMAREG_CAUSE_HAS_WATCH_TABLE);
}

static int ioctl_watch(struct watch_call *call)
{
	struct rdmareg_ioc_watch *cmd = &call->cmd.watch;
	struct watch_table *table;
	int ret;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = cmd->length ? check_range(cmd->addr, cmd->length, &call->err) : 0;
	if (ret)
		return ret;
	table = table_for_index(call, &cmd->slot);
	if (IS_ERR(table))
		return PTR_ERR(table);
	return watch_set(table, cmd->slot, cmd->addr, cmd->length,
			 &cmd->out_generation, &call->err);
}

static int ioctl_record(struct watch_call *call)
{
	struct rdmareg_ioc_watch_frames *cmd = &call->cmd.frames;
	struct watch_table *table;

	if (cmd->reserved || cmd->reserved2)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	table = table_for_index(call, &cmd->slot);
	if (IS_ERR(table))
		return PTR_ERR(table);
	return watch_record(table, cmd, &call->err);
}

static int ioctl_check(struct watch_call *call)
{
	struct rdmareg_ioc_watch_frames *cmd = &call->cmd.frames;
	struct watch_table *table;

	if (cmd->reserved || cmd->reserved2)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	table = table_for_index(call, &cmd->slot);
	if (IS_ERR(table))
		return PTR_ERR(table);
	cmd->out_flags = 0;
	return watch_check(table, cmd->slot, &cmd->out_generation, &call->err);
}

static int ioctl_events(struct watch_call *call)
{
	struct rdmareg_ioc_watch_events *cmd = &call->cmd.events;
	struct watch_table *table = watch_file_table(call->file);
	int ret;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_array_check(&cmd->slots, sizeof(u32), &call->err);
	if (ret)
		return ret;
	if (!table)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_NO_WATCH_TABLE);
	return watch_take_events(table, cmd, &call->err);
}

static int ioctl_list(struct watch_call *call)
{
	struct rdmareg_ioc_list *cmd = &call->cmd.list;
	unsigned long id = min_t(u64, cmd->cursor, U32_MAX);
	struct rdmareg_watch_info info;
	int ret;

	if (cmd->reserved)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = rdmareg_array_check(&cmd->entries, sizeof(info), &call->err);
	if (ret)
		return ret;

	cmd->out_cursor = cmd->cursor;
	for (cmd->out_count = 0; cmd->out_count < cmd->entries.count &&
				 watch_file_describe(&id, &info);
	     cmd->out_count++) {
		ret = rdmareg_array_write(&cmd->entries, cmd->out_count, &info,
					  sizeof(info), &call->err);
		if (ret)
			return ret;
		cmd->out_cursor = ++id;
		cond_resched();
	}
	return 0;
}

/*
 * @member is the command's field of union watch_cmd. @last is the last field in
 * the first released version of that struct, and so sets the minimum size.
 */
#define COMMAND(name, fn, member, last, ...)                                  \
	{                                                                     \
		.nr = RDMAREG_IOC_##name, .handler = fn,                      \
		.format.size = sizeof_field(union watch_cmd, member),         \
		.format.min_size = offsetofend(union watch_cmd, member.last), \
		__VA_ARGS__                                                   \
	}

#define OUTPUTS .format.outputs = true

static const struct watch_command watch_commands[] = {
	COMMAND(WATCH, ioctl_watch, watch, out_generation, OUTPUTS),
	COMMAND(WATCH_RECORD, ioctl_record, frames, reserved2, OUTPUTS,
		.format.flags = RDMAREG_WATCH_RECORD_WRITE),
	COMMAND(WATCH_CHECK, ioctl_check, frames, reserved2, OUTPUTS),
	COMMAND(WATCH_EVENTS, ioctl_events, events, reserved, OUTPUTS),
	COMMAND(WATCH_TABLE, ioctl_table, table, reserved,
		.format.flags = RDMAREG_WATCH_TABLE_VERBS),
	COMMAND(WATCH_LIST, ioctl_list, list, reserved, OUTPUTS),
};

static const struct watch_command *watch_command(unsigned int nr)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(watch_commands); i++)
		if (watch_commands[i].nr == nr)
			return &watch_commands[i];
	return NULL;
}

static int watch_dispatch(struct watch_call *call,
			  const struct watch_command *command,
			  unsigned long arg, u32 size)
{
	const struct rdmareg_ioc_format *format = &command->format;
	int ret;

	ret = rdmareg_ioc_read(format, &call->cmd, arg, size, &call->err);
	if (ret)
		return ret;
	if (call->cmd.hdr.handle)
		return rdmareg_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = command->handler(call);
	if (ret)
		return ret;
	return rdmareg_ioc_write(format, &call->cmd, arg, size, &call->err);
}

long watch_ioctl(struct file *filp, unsigned int nr, unsigned long arg)
{
	const struct watch_command *command = watch_command(nr);
	struct watch_call call = { .file = filp->private_data };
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
		ret = watch_dispatch(&call, command, arg, start.size);
	if (!ret || !rdmareg_ioc_write_error(&start, &call.err))
		return ret;
	/* None of these ioctls waits for long, so restart it after any signal. */
	return ret == -EINTR ? -ERESTARTNOINTR : ret;
}
