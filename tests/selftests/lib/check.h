/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_CHECK_H
#define SELFTESTS_CHECK_H

#include <stdbool.h>

/* Prints a TAP comment and returns false. */
bool complain(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
/* Prints a TAP comment and errno, and ends the test as failed. */
void fatal(const char *fmt, ...)
	__attribute__((format(printf, 1, 2), noreturn));

bool call_succeeded(long ret);
bool call_failed_with(long ret, int errnum, int cause);
bool constructor_failed_with(const void *object, int errnum, int cause);

/* A library call returns 0 or a count; a constructor returns an object. */
#define EXPECT_OK(call) EXPECT_TRUE(call_succeeded(call))
#define ASSERT_OK(call) ASSERT_TRUE(call_succeeded(call))
#define ASSERT_MADE(object) ASSERT_TRUE(call_succeeded((object) ? 0 : -errno))

/* EXPECT_FAILS(rdmareg_conn_read(...), EACCES, REMOTE_ACCESS) */
#define EXPECT_FAILS(call, errnum, cause) \
	EXPECT_TRUE(call_failed_with(call, errnum, RDMAREG_CAUSE_##cause))

/* EXPECT_NOT_MADE(rdmareg_region_create(...), EINVAL, ZERO_LENGTH) */
#define EXPECT_NOT_MADE(call, errnum, cause)              \
	EXPECT_TRUE(constructor_failed_with(call, errnum, \
					    RDMAREG_CAUSE_##cause))

#endif
