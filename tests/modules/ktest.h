/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * In-kernel test cases, run by tests/selftests/lib/ktest.h. The stock kernels
 * have no KUnit.
 *
 * A case runs in a thread of its own, in the address space of the program that
 * started it. A failed assertion ends that thread, so assert only there, and
 * never in a callback, in a job or under a lock. Whatever was deferred is then
 * undone, last first. A deferred function may assert too; the verdict gives the
 * first failure.
 */
#ifndef KTEST_H
#define KTEST_H

#include <linux/completion.h>
#include <linux/err.h>
#include <linux/stringify.h>
#include <linux/types.h>

/* How long to wait for an event that must happen, and one that must not. */
#define KTEST_PATIENCE_MS 10000
#define KTEST_QUIET_MS 300

struct ktest;

struct ktest_case {
	const char *suite;
	const char *name;
	void (*fn)(struct ktest *t);
	bool ran;
};

#define KTEST_ENTRY(name) \
	static struct ktest_case *(name)__used __section("ktest_cases")

/* Defines a case. There is no list to add it to. */
#define KTEST(id)                                                          \
	static void id(struct ktest *t);                                   \
	static struct ktest_case id##_case = { KBUILD_BASENAME, #id, id }; \
	KTEST_ENTRY(id##_entry) = &id##_case;                              \
	static void id(struct ktest *t)

__printf(4, 5) void ktest_assert(struct ktest *t, bool ok, const char *where,
				 const char *fmt, ...);
void ktest_assert_eq(struct ktest *t, const char *where, const char *text,
		     s64 got, s64 want);
void ktest_assert_bytes(struct ktest *t, const char *where, const char *text,
			const void *got, const void *want, size_t length);
void ktest_assert_text(struct ktest *t, const char *where, const char *got,
		       const char *want);
void *ktest_assert_ptr(struct ktest *t, const char *where, const char *text,
		       void *ptr);

#define KTEST_HERE KBUILD_BASENAME ".c:" __stringify(__LINE__)

/* These use the variable t. */
#define ASSERT(cond) ktest_assert(t, cond, KTEST_HERE, "%s is false", #cond)
#define ASSERT_EQ(got, want) ktest_assert_eq(t, KTEST_HERE, #got, got, want)
#define ASSERT_BYTES(got, want, length) \
	ktest_assert_bytes(t, KTEST_HERE, #got, got, want, length)
#define ASSERT_TEXT(got, want) ktest_assert_text(t, KTEST_HERE, got, want)
/* Gives the pointer, unless it is NULL or an error. */
#define ASSERT_PTR(ptr) ktest_assert_ptr(t, KTEST_HERE, #ptr, ptr)

/* Ends the case as skipped, unless @reason is NULL. A deferred function can fail it. */
void ktest_skip(struct ktest *t, const char *reason);
/* The rxe of that kernel has faults that Documentation/testing.rst lists. */
bool ktest_on_linux_5_10(void);

/* Names the row of a table, in the text of any later failure. */
__printf(2, 3) void ktest_note(struct ktest *t, const char *fmt, ...);

/* Calls @fn(@arg) when the case ends, and returns @arg. */
void *ktest_defer(struct ktest *t, void (*fn)(void *arg), void *arg);
/* These run now, or cancel, the last call that was deferred for @arg. */
void ktest_undo(struct ktest *t, void *arg);
void ktest_forget(struct ktest *t, void *arg);

/* Zeroed kmalloc memory that lasts as long as the case. */
void *ktest_alloc(struct ktest *t, size_t size);

static inline bool ktest_wait(struct completion *done, unsigned int ms)
{
	return wait_for_completion_timeout(done, msecs_to_jiffies(ms));
}

/* Runs @fn in another kernel thread. The end of the case waits for it. */
struct ktest_job *ktest_job_start(struct ktest *t, long (*fn)(void *arg),
				  void *arg);
bool ktest_job_ends(struct ktest_job *job, unsigned int ms);
long ktest_job_result(struct ktest *t, struct ktest_job *job);

/* Has the program do one of its actions, such as "unplug"; one at a time. */
void ktest_action_start(struct ktest *t, const char *action);
bool ktest_action_ends(struct ktest *t, unsigned int ms);
void ktest_action_finish(struct ktest *t);
void ktest_action(struct ktest *t, const char *action);

/* For main.c, whose entry is @end. */
void ktest_publish(struct ktest_case **end);
void ktest_unpublish(void);

#endif
