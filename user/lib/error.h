/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A failure is recorded in two steps. Whoever finds it sets the cause, and the
 * public function, which knows the call's arguments, adds the sentence.
 */
#ifndef RDMAREG_LIB_ERROR_H
#define RDMAREG_LIB_ERROR_H

#include <errno.h>

#include <rdmareg.h>

#pragma GCC visibility push(hidden)

/* Exported, but only for the librdmareg-cache of the same release. */
#define RR_SHARED __attribute__((visibility("default")))

/* A piece of a sentence, returned by value so that callers need no buffer. */
struct rr_text {
	char s[4 * RDMAREG_NAME_MAX + 8];
};

/* These set the cause, and return its negative errno. */
RR_SHARED int rr_fail_details(const struct rdmareg_error *details, int errnum);
RR_SHARED int rr_fail(enum rdmareg_cause cause, uint64_t value, uint64_t limit);
/* @reason is a constant that replaces the cause's own words. */
RR_SHARED int rr_fail_because(enum rdmareg_cause cause, const char *reason);

static inline int rr_fail_missing(const char *reason)
{
	rr_fail_because(RDMAREG_CAUSE_MISSING_ARGUMENT, reason);
	return -EINVAL;
}

#define rr_missing(name) rr_fail_missing(name " is NULL")

/* Names the element of an array to which the cause applies. */
void rr_blame(unsigned int index);

/* Writes "cannot ...: why", sets errno and returns it negated. */
RR_SHARED int rr_cannot(const char *format, ...)
	__attribute__((cold, format(printf, 1, 2)));

struct rr_text rr_escape(const char *text);

#pragma GCC visibility pop

#endif
