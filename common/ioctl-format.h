/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Copying ioctl structs and arrays from and to user memory, for both modules. The
 * rules are under "General ioctl format" in include/uapi/linux/rdmareg.h.
 *
 * The includer provides rdmareg_fail(), rdmareg_fail_value() and
 * rdmareg_fail_limit().
 */
#ifndef RDMAREG_COMMON_IOCTL_FORMAT_H
#define RDMAREG_COMMON_IOCTL_FORMAT_H

#include <linux/rdmareg.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>

#define RDMAREG_MAX_STRUCT SZ_4K

/* What one ioctl accepts. */
struct rdmareg_ioc_format {
	unsigned int size; /* of its struct in this version */
	unsigned int min_size; /* of its struct when first released */
	unsigned int flags; /* the flags that it defines */
	bool outputs; /* the struct is copied back on success */
};

static inline u64 rdmareg_array_addr(const struct rdmareg_ioc_array *array,
				     u32 index)
{
	return array->ptr + (u64)index * array->size;
}

/* @min_size is the size of the element when it was first released. */
static inline int rdmareg_array_check(const struct rdmareg_ioc_array *array,
				      size_t min_size,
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

static inline int rdmareg_array_read(const struct rdmareg_ioc_array *array,
				     u32 index, void *element, size_t size,
				     struct rdmareg_error *err)
{
	u64 from = rdmareg_array_addr(array, index);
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

static inline int rdmareg_array_write(const struct rdmareg_ioc_array *array,
				      u32 index, const void *element,
				      size_t size, struct rdmareg_error *err)
{
	u64 to = rdmareg_array_addr(array, index);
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

/*
 * Reads the header as far as its error pointer. A failure here has only an errno,
 * because there is nowhere to write a cause. @known says whether @nr has a handler.
 */
static inline int rdmareg_ioc_read_start(struct rdmareg_ioc *start,
					 unsigned int nr, unsigned long arg,
					 bool known)
{
	/* The argument of another driver's ioctl does not start with our header. */
	if (nr < RDMAREG_IOC(0) || nr > _IO(RDMAREG_IOC_TYPE, U8_MAX))
		return -ENOTTY;
	if (copy_from_user(start, (void __user *)arg,
			   offsetofend(struct rdmareg_ioc, error)))
		return known ? -EFAULT : -ENOTTY;
	return 0;
}

/* Copies @cmd back to the caller's struct of @size bytes, if it has outputs. */
static inline int rdmareg_ioc_write(const struct rdmareg_ioc_format *format,
				    const void *cmd, unsigned long arg,
				    u32 size, struct rdmareg_error *err)
{
	if (format->outputs &&
	    copy_to_user((void __user *)arg, cmd, min(size, format->size)))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_BAD_POINTER, arg);
	return 0;
}

/* Copies the caller's struct into @cmd, and checks its header but for the handle. */
static inline int rdmareg_ioc_read(const struct rdmareg_ioc_format *format,
				   void *cmd, unsigned long arg, u32 size,
				   struct rdmareg_error *err)
{
	const struct rdmareg_ioc_array user = { arg, 1, size };
	const struct rdmareg_ioc *hdr = cmd;
	int ret;

	ret = rdmareg_array_check(&user, format->min_size, err);
	if (!ret)
		ret = rdmareg_array_read(&user, 0, cmd, format->size, err);
	/* Some handlers cannot be undone, so test now that outputs can be written. */
	if (!ret)
		ret = rdmareg_ioc_write(format, cmd, arg, size, err);
	if (ret)
		return ret;
	if (hdr->flags & ~format->flags)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_UNKNOWN_FLAG,
					  hdr->flags & ~format->flags);
	return hdr->reserved ? rdmareg_fail(err, RDMAREG_CAUSE_RESERVED) : 0;
}

/*
 * Gives @err to a caller that asked for it. Returns false if the copy faults; the
 * ioctl then returns its own errno, which is more useful than EFAULT.
 */
static inline bool rdmareg_ioc_write_error(const struct rdmareg_ioc *start,
					   const struct rdmareg_error *err)
{
	return !start->error ||
	       start->size < offsetofend(struct rdmareg_ioc, error) ||
	       !copy_to_user(u64_to_user_ptr(start->error), err, sizeof(*err));
}

#endif
