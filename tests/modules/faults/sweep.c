// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes a call again and again, with its first, second, third... allocation or
 * verb failing, until it gets through untouched. The kernel recovers from some
 * faults; the call must then have done its job.
 */
#include "stage.h"

static const char *const mode_names[] = {
	[FLAKY_ONE_ALLOCATION] = "allocation",
	[FLAKY_NO_MEMORY] = "allocations from",
	[FLAKY_ONE_VERB] = "verb",
	[FLAKY_NO_VERBS] = "verbs from",
};

struct run {
	struct stage *stage;
	const struct subject *subject;
	struct flaky_census census;
	s64 pinned;
};

static void assert_cause(struct stage *s, enum flaky_mode mode, long ret)
{
	bool verb = mode == FLAKY_ONE_VERB || mode == FLAKY_NO_VERBS;

	assert_failure(s->t, KTEST_HERE, ret, NULL, &s->err,
		       verb ? EIO : ENOMEM,
		       verb ? RDMAREG_CAUSE_DEVICE_FAILED :
			      RDMAREG_CAUSE_NO_MEMORY);
}

/* A failure may cost a domain its private QP, until that is next needed. */
static bool holds_at_most(const struct flaky_census *most)
{
	struct flaky_census now = flaky_census();

	return now.pds == most->pds && now.mrs == most->mrs &&
	       now.ahs == most->ahs && now.qps <= most->qps &&
	       now.cqs <= most->cqs;
}

static void use_and_drop(struct run *run, void *object)
{
	const struct subject *subject = run->subject;
	struct ktest *t = run->stage->t;

	if (subject->drop)
		ktest_defer(t, subject->drop, object);
	subject->check(run->stage, object);
	if (subject->drop) {
		ktest_forget(t, object);
		starve();
		subject->drop(object);
		feed(t);
	}
}

/* Gives the call's error, and in @faults whether @plan, if any, struck. */
static long attempt(struct run *run, const struct flaky_plan *plan,
		    unsigned int *faults)
{
	const struct subject *subject = run->subject;
	struct stage *s = run->stage;
	struct ktest *t = s->t;
	void *object;

	atomic_set(&s->released, 0);
	if (subject->before)
		subject->before(s);

	if (plan)
		flaky_arm(plan);
	object = subject->call(s);
	if (plan)
		*faults = flaky_disarm();

	if (!IS_ERR(object))
		use_and_drop(run, object);
	if (subject->after)
		subject->after(s);

	ASSERT_SOON(atomic_read(&s->released) ==
		    (IS_ERR(object) ? 0 : subject->releases));
	ASSERT_EQ(pinned_pages(), run->pinned);
	return PTR_ERR_OR_ZERO(object);
}

/* Gives how many faults made the call fail. */
static unsigned int sweep_mode(struct run *run, enum flaky_mode mode)
{
	struct flaky_plan plan = { .mode = mode };
	unsigned int faults, failures = 0;
	struct stage *s = run->stage;
	struct ktest *t = s->t;

	plan.pd = rdmareg_domain_pd(s->domain);
	do {
		long ret;

		ktest_note(t, "%s %u", mode_names[mode], ++plan.nth);
		ret = attempt(run, &plan, &faults);
		if (ret) {
			failures++;
			ktest_assert(t, faults, KTEST_HERE, "%pe with no fault",
				     ERR_PTR(ret));
			assert_cause(s, mode, ret);
			ASSERT_SOON(holds_at_most(&run->census));
			ASSERT_EQ(attempt(run, NULL, NULL), 0);
		}
		assert_census(t, run->census);
	} while (faults);
	return failures;
}

void sweep(struct stage *s, const struct subject *subject)
{
	struct run run = { s, subject, .pinned = pinned_pages() };
	struct ktest *t = s->t;

	/* What a domain makes on first use, it keeps. */
	ASSERT_EQ(attempt(&run, NULL, NULL), 0);
	run.census = flaky_census();

	/* A single fault may be got over by a second try. Lasting ones may not. */
	if (IS_ENABLED(CONFIG_FAULT_INJECTION)) {
		sweep_mode(&run, FLAKY_ONE_ALLOCATION);
		ASSERT(sweep_mode(&run, FLAKY_NO_MEMORY));
	}
	sweep_mode(&run, FLAKY_ONE_VERB);
	ASSERT_EQ(!sweep_mode(&run, FLAKY_NO_VERBS), subject->calls_no_verb);
}
