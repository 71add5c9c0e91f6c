// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ioctls of /dev/rdmareg-watch, which have the format of /dev/rdmareg's. */
#include <linux/compat.h>
#include <linux/mm.h>
#include <linux/nospec.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>

#include "error.h"
#include "file.h"
#include "ioctl.h"

#define MAX_STRUCT SZ_4K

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
	unsigned int size;
	unsigned int min_size; /* as first released */
	unsigned int flags; /* those that are defined */
	bool outputs;
};

static int check_size(u32 size, size_t min_size, struct rdmareg_error *err)
{
	if (size < min_size)
		return watch_fail_limit(err, RDMAREG_CAUSE_SHORT_STRUCT, size,
					min_size);
	if (size > MAX_STRUCT)
		return watch_fail_limit(err, RDMAREG_CAUSE_UNKNOWN_TAIL, size,
					min_size);
	return 0;
}

/* The caller has checked that the array's elements have at least @size bytes. */
static int write_element(const struct rdmareg_ioc_array *array, u32 index,
			 const void *element, size_t size,
			 struct rdmareg_error *err)
{
	u64 to = array->ptr + (u64)index * array->size;
	void __user *user = u64_to_user_ptr(to);
	int ret;

	if (!copy_to_user(user, element, size) &&
	    !clear_user(user + size, array->size - size))
		return 0;
	ret = watch_fail_value(err, RDMAREG_CAUSE_BAD_POINTER, to);
	err->index = index;
	return ret;
}

static int check_range(u64 addr, u64 length, struct rdmareg_error *err)
{
	u64 end;

	if (check_add_overflow(addr, length, &end) ||
	    end > (ULONG_MAX & PAGE_MASK))
		return watch_fail_value(err, RDMAREG_CAUSE_WRAPS, addr);
	/* A 32-bit process's addresses wrap sooner than the kernel's. */
	if (in_compat_syscall() && addr <= U32_MAX && end > (u32)PAGE_MASK)
		return watch_fail_value(err, RDMAREG_CAUSE_WRAPS, addr);
	/* A tagged pointer can be pinned, but no notifier would ever name it. */
	if (end > TASK_SIZE_MAX)
		return watch_fail_value(err, RDMAREG_CAUSE_NOT_MAPPED, addr);
	return 0;
}

/* Returns the caller's table, if it has one and *@slot is in it. */
static struct watch_table *table_with(struct watch_call *call, u32 *slot)
{
	struct watch_table *table = watch_file_table(call->file);

	if (!table)
		return ERR_PTR(watch_fail(&call->err,
					  RDMAREG_CAUSE_NO_WATCH_TABLE));
	if (*slot >= table->slots)
		return ERR_PTR(watch_fail_limit(&call->err,
						RDMAREG_CAUSE_BAD_SLOT, *slot,
						table->slots - 1));
	*slot = array_index_nospec(*slot, table->slots);
	return table;
}

static int ioctl_table(struct watch_call *call)
{
	const struct rdmareg_ioc_watch_table *cmd = &call->cmd.table;
	struct watch_file *file = call->file;
	struct watch_table *table;

	if (cmd->reserved)
		return watch_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	if (!cmd->slots)
		return watch_fail(&call->err, RDMAREG_CAUSE_ZERO_LENGTH);
	if (cmd->slots > RDMAREG_WATCH_MAX_SLOTS)
		return watch_fail_limit(&call->err, RDMAREG_CAUSE_BAD_SLOT,
					cmd->slots, RDMAREG_WATCH_MAX_SLOTS);

	table = watch_table_create(cmd->slots, cmd->hdr.flags, file->account,
				   &file->poll, &call->err);
	if (IS_ERR(table))
		return PTR_ERR(table);
	if (!cmpxchg(&file->table, NULL, table))
		return 0;
	watch_table_destroy(table);
	return watch_fail(&call->err, RDMAREG_CAUSE_HAS_WATCH_TABLE);
}

static int ioctl_watch(struct watch_call *call)
{
	struct rdmareg_ioc_watch *cmd = &call->cmd.watch;
	struct watch_table *table;
	int ret;

	if (cmd->reserved)
		return watch_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = cmd->length ? check_range(cmd->addr, cmd->length, &call->err) : 0;
	if (ret)
		return ret;
	table = table_with(call, &cmd->slot);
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
		return watch_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	table = table_with(call, &cmd->slot);
	if (IS_ERR(table))
		return PTR_ERR(table);
	return watch_record(table, cmd, &call->err);
}

static int ioctl_check(struct watch_call *call)
{
	struct rdmareg_ioc_watch_frames *cmd = &call->cmd.frames;
	struct watch_table *table;

	if (cmd->reserved || cmd->reserved2)
		return watch_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	table = table_with(call, &cmd->slot);
	if (IS_ERR(table))
		return PTR_ERR(table);
	cmd->out_flags = 0;
	return watch_check(table, cmd->slot, &cmd->out_generation, &call->err);
}

static int ioctl_events(struct watch_call *call)
{
	struct rdmareg_ioc_watch_events *cmd = &call->cmd.events;
	struct watch_table *table = watch_file_table(call->file);
	u32 slot;
	int ret;

	if (cmd->reserved)
		return watch_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = check_size(cmd->slots.size, sizeof(slot), &call->err);
	if (ret)
		return ret;
	if (!table)
		return watch_fail(&call->err, RDMAREG_CAUSE_NO_WATCH_TABLE);

	cmd->out_count = 0;
	for_each_set_bit(slot, table->fired, table->slots) {
		if (cmd->out_count == cmd->slots.count)
			break;
		ret = write_element(&cmd->slots, cmd->out_count, &slot,
				    sizeof(slot), &call->err);
		/* Slots that are written are taken, so they must be reported. */
		if (ret)
			return cmd->out_count ? 0 : ret;
		if (test_and_clear_bit(slot, table->fired)) {
			cmd->out_count++;
			if (atomic_dec_and_test(&table->unread))
				break;
		}
		cond_resched();
	}
	return 0;
}

static int ioctl_list(struct watch_call *call)
{
	struct rdmareg_ioc_list *cmd = &call->cmd.list;
	unsigned long id = min_t(u64, cmd->cursor, U32_MAX);
	struct rdmareg_watch_info info;
	int ret;

	if (cmd->reserved)
		return watch_fail(&call->err, RDMAREG_CAUSE_RESERVED);
	ret = check_size(cmd->entries.size, sizeof(info), &call->err);
	if (ret)
		return ret;

	cmd->out_cursor = cmd->cursor;
	for (cmd->out_count = 0; cmd->out_count < cmd->entries.count &&
				 watch_file_describe(&id, &info);
	     cmd->out_count++) {
		ret = write_element(&cmd->entries, cmd->out_count, &info,
				    sizeof(info), &call->err);
		if (ret)
			return ret;
		cmd->out_cursor = ++id;
		cond_resched();
	}
	return 0;
}

/* @last is the field that ended the struct, @member, when it was released. */
#define COMMAND(name, fn, member, last, ...)                           \
	{                                                              \
		.nr = RDMAREG_IOC_##name, .handler = fn,               \
		.size = sizeof_field(union watch_cmd, member),         \
		.min_size = offsetofend(union watch_cmd, member.last), \
		__VA_ARGS__                                            \
	}

static const struct watch_command watch_commands[] = {
	COMMAND(WATCH, ioctl_watch, watch, out_generation, .outputs = true),
	COMMAND(WATCH_RECORD, ioctl_record, frames, reserved2, .outputs = true,
		.flags = RDMAREG_WATCH_RECORD_WRITE),
	COMMAND(WATCH_CHECK, ioctl_check, frames, reserved2, .outputs = true),
	COMMAND(WATCH_EVENTS, ioctl_events, events, reserved, .outputs = true),
	COMMAND(WATCH_TABLE, ioctl_table, table, reserved,
		.flags = RDMAREG_WATCH_TABLE_VERBS),
	COMMAND(WATCH_LIST, ioctl_list, list, reserved, .outputs = true),
};

static const struct watch_command *watch_command(unsigned int nr)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(watch_commands); i++)
		if (watch_commands[i].nr == nr)
			return &watch_commands[i];
	return NULL;
}

static int write_outputs(struct watch_call *call,
			 const struct watch_command *command, unsigned long arg,
			 u32 size)
{
	if (command->outputs && copy_to_user((void __user *)arg, &call->cmd,
					     min(size, command->size)))
		return watch_fail_value(&call->err, RDMAREG_CAUSE_BAD_POINTER,
					arg);
	return 0;
}

static int watch_dispatch(struct watch_call *call,
			  const struct watch_command *command,
			  unsigned long arg, u32 size)
{
	const struct rdmareg_ioc *hdr = &call->cmd.hdr;
	struct rdmareg_error *err = &call->err;
	int ret;

	ret = check_size(size, command->min_size, err);
	if (ret)
		return ret;
	ret = copy_struct_from_user(&call->cmd, command->size,
				    (void __user *)arg, size);
	if (ret == -E2BIG)
		return watch_fail_limit(err, RDMAREG_CAUSE_UNKNOWN_TAIL, size,
					command->size);
	if (ret)
		return watch_fail_value(err, RDMAREG_CAUSE_BAD_POINTER, arg);
	if (hdr->flags & ~command->flags)
		return watch_fail_value(err, RDMAREG_CAUSE_UNKNOWN_FLAG,
					hdr->flags & ~command->flags);
	if (hdr->reserved || hdr->handle)
		return watch_fail(err, RDMAREG_CAUSE_RESERVED);

	/* A handler cannot be undone, so try the way back first. */
	ret = write_outputs(call, command, arg, size);
	if (!ret)
		ret = command->handler(call);
	return ret ?: write_outputs(call, command, arg, size);
}

long watch_ioctl(struct file *filp, unsigned int nr, unsigned long arg)
{
	const struct watch_command *command = watch_command(nr);
	struct watch_call call = { .file = filp->private_data };
	struct rdmareg_ioc start;
	int ret;

	/* Another driver's ioctl has no header of ours to report through. */
	if (nr < RDMAREG_IOC(0) || nr > _IO(RDMAREG_IOC_TYPE, U8_MAX))
		return -ENOTTY;
	if (copy_from_user(&start, (void __user *)arg,
			   offsetofend(struct rdmareg_ioc, error)))
		return command ? -EFAULT : -ENOTTY;

	if (!command)
		ret = watch_fail_value(&call.err, RDMAREG_CAUSE_UNKNOWN_COMMAND,
				       nr);
	else if (call.file->mm != current->mm)
		ret = watch_fail(&call.err, RDMAREG_CAUSE_OTHER_PROCESS);
	else
		ret = watch_dispatch(&call, command, arg, start.size);
	if (!ret)
		return 0;

	/* The errno matters more than its cause, if that cannot be written. */
	if (start.error &&
	    start.size >= offsetofend(struct rdmareg_ioc, error) &&
	    copy_to_user(u64_to_user_ptr(start.error), &call.err,
			 sizeof(call.err)))
		return ret;
	/* No call waits for long, so a signal is no reason to fail one. */
	return ret == -EINTR ? -ERESTARTNOINTR : ret;
}
