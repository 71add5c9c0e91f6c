// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Structs in user memory, whose size may differ from the kernel's. */
#include <linux/sizes.h>

#include "dev.h"

#define RDMAREG_MAX_STRUCT SZ_4K

static u64 rdmareg_element(const struct rdmareg_ioc_array *array, u32 index)
{
	return array->ptr + (u64)index * array->size;
}

int rdmareg_array_check(const struct rdmareg_ioc_array *array, size_t min_size,
			struct rdmareg_error *err)
{
	if (array->size < min_size)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_SHORT_STRUCT,
					  array->size, min_size);
	if (array->size > RDMAREG_MAX_STRUCT)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_UNKNOWN_TAIL,
					  array->size, min_size);
	return 0;
}

int rdmareg_array_read(const struct rdmareg_ioc_array *array, u32 index,
		       void *element, size_t size, struct rdmareg_error *err)
{
	u64 from = rdmareg_element(array, index);
	int ret;

	ret = copy_struct_from_user(element, size, u64_to_user_ptr(from),
				    array->size);
	if (!ret)
		return 0;
	if (ret == -E2BIG)
		ret = rdmareg_fail_limit(err, RDMAREG_CAUSE_UNKNOWN_TAIL,
					 array->size, size);
	else
		ret = rdmareg_fail_value(err, RDMAREG_CAUSE_BAD_POINTER, from);
	err->index = index;
	return ret;
}

int rdmareg_array_write(const struct rdmareg_ioc_array *array, u32 index,
			const void *element, size_t size,
			struct rdmareg_error *err)
{
	u64 to = rdmareg_element(array, index);
	void __user *user = u64_to_user_ptr(to);
	int ret;

	size = min_t(size_t, size, array->size);
	if (!copy_to_user(user, element, size) &&
	    (size == array->size ||
	     !clear_user(user + size, array->size - size)))
		return 0;
	ret = rdmareg_fail_value(err, RDMAREG_CAUSE_BAD_POINTER, to);
	err->index = index;
	return ret;
}

int rdmareg_query_reply(struct rdmareg_call *call, const void *info,
			size_t size, size_t min_size)
{
	const struct rdmareg_ioc_query *cmd = call->cmd;
	int ret;

	ret = rdmareg_array_check(&cmd->info, min_size, &call->err);
	if (ret)
		return ret;
	if (!cmd->info.count)
		return rdmareg_fail_limit(&call->err, RDMAREG_CAUSE_BUFFER_SIZE,
					  size, 0);
	return rdmareg_array_write(&cmd->info, 0, info, size, &call->err);
}
