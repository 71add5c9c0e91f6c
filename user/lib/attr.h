/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Copying and checking the structs that callers pass in. On failure, these
 * functions record the cause (see error.h) and return a negative errno.
 */
#ifndef RDMAREG_LIB_ATTR_H
#define RDMAREG_LIB_ATTR_H

#include "error.h"

#pragma GCC visibility push(hidden)

RR_SHARED int rr_check_size(size_t size, size_t min);
/*
 * Copies an attribute struct that starts with its size and flags, and zeroes
 * the fields that the caller's version lacks. A NULL @attr gives all zeroes.
 */
RR_SHARED int rr_copy_attr(void *dst, size_t size, const void *attr,
			   uint32_t known_flags);
/* As rr_copy_attr(), for a struct whose first release had @first_size bytes. */
int rr_copy_grown_attr(void *dst, size_t size, size_t first_size,
		       const void *attr, uint32_t known_flags);
int rr_copy_sockaddr(struct rdmareg_sockaddr *dst, const struct sockaddr *src);

struct rr_text rr_sockaddr_text(const struct sockaddr *addr);

#pragma GCC visibility pop

#endif
