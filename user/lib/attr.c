// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Copies and checks the structs that callers pass in. No state. */
#include <string.h>

#include "../../common/ip-text.h"
#include "attr.h"

/* The size limit of an extensible struct. */
#define RR_STRUCT_MAX 4096

int rr_check_size(size_t size, size_t min)
{
	if (size < min)
		return rr_fail(RDMAREG_CAUSE_SHORT_STRUCT, size, min);
	if (size > RR_STRUCT_MAX)
		return rr_fail(RDMAREG_CAUSE_UNKNOWN_TAIL, size, RR_STRUCT_MAX);
	return 0;
}

int rr_copy_grown_attr(void *dst, size_t size, size_t first_size,
		       const void *attr, uint32_t known_flags)
{
	const unsigned char *bytes = attr;
	uint32_t given, flags;
	int ret;

	memset(dst, 0, size);
	if (!attr)
		return 0;

	memcpy(&given, bytes, sizeof(given));
	ret = rr_check_size(given, first_size);
	if (ret)
		return ret;
	memcpy(dst, attr, given < size ? given : size);
	for (size_t i = size; i < given; i++)
		if (bytes[i])
			return rr_fail(RDMAREG_CAUSE_UNKNOWN_TAIL, given, size);

	memcpy(&flags, bytes + sizeof(given), sizeof(flags));
	if (flags & ~known_flags)
		return rr_fail(RDMAREG_CAUSE_UNKNOWN_FLAG, flags & ~known_flags,
			       0);
	return 0;
}

int rr_copy_attr(void *dst, size_t size, const void *attr, uint32_t known_flags)
{
	return rr_copy_grown_attr(dst, size, size, attr, known_flags);
}

/*
 * NULL becomes AF_UNSPEC. sin_zero is skipped, as programs often leave it
 * unset.
 */
int rr_copy_sockaddr(struct rdmareg_sockaddr *dst, const struct sockaddr *src)
{
	memset(dst, 0, sizeof(*dst));
	if (!src || src->sa_family == AF_UNSPEC)
		return 0;
	if (src->sa_family == AF_INET)
		memcpy(dst, src, offsetof(struct sockaddr_in, sin_zero));
	else if (src->sa_family == AF_INET6)
		memcpy(dst, src, sizeof(struct sockaddr_in6));
	else
		return rr_fail(RDMAREG_CAUSE_BAD_FAMILY, src->sa_family, 0);
	return 0;
}

struct rr_text rr_sockaddr_text(const struct sockaddr *addr)
{
	struct rr_text out = { "an IP address" };

	if (addr)
		rdmareg_ip_text(addr, out.s, sizeof(out.s));
	return out;
}
