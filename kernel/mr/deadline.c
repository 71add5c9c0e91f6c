// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Deadlines: a timer on the boot-time clock, whose callback runs in a worker. */
#include <linux/slab.h>

#include "../compat/compat.h"
#include "deadline.h"

struct rdmareg_deadline {
	void (*expire)(void *context);
	void *context;
	atomic64_t expires; /* a ktime_t, or 0 */
	struct hrtimer timer;
	struct work_struct work;
};

/* Deadlines have their own workqueue, so that no wait for a peer delays them. */
static struct workqueue_struct *rdmareg_deadline_wq;

int rdmareg_deadlines_init(void)
{
	rdmareg_deadline_wq = alloc_workqueue("rdmareg-deadline",
					      WQ_UNBOUND | WQ_HIGHPRI, 0);
	return rdmareg_deadline_wq ? 0 : -ENOMEM;
}

void rdmareg_deadlines_exit(void)
{
	destroy_workqueue(rdmareg_deadline_wq);
}

static void rdmareg_deadline_work(struct work_struct *work)
{
	struct rdmareg_deadline *deadline =
		container_of(work, struct rdmareg_deadline, work);

	deadline->expire(deadline->context);
}

static enum hrtimer_restart rdmareg_deadline_timer(struct hrtimer *timer)
{
	struct rdmareg_deadline *deadline =
		container_of(timer, struct rdmareg_deadline, timer);

	queue_work(rdmareg_deadline_wq, &deadline->work);
	return HRTIMER_NORESTART;
}

struct rdmareg_deadline *rdmareg_deadline_alloc(void (*expire)(void *context),
						void *context)
{
	struct rdmareg_deadline *deadline;

	/*
	 * The caller holds a region's lock, which a block driver may need to
	 * recover its disk. So reclaim must not wait for I/O.
	 */
	deadline = kzalloc(sizeof(*deadline), GFP_NOIO | __GFP_ACCOUNT);
	if (!deadline)
		return NULL;
	deadline->expire = expire;
	deadline->context = context;
	rdmareg_hrtimer_setup(&deadline->timer, rdmareg_deadline_timer,
			      CLOCK_BOOTTIME, HRTIMER_MODE_ABS_SOFT);
	INIT_WORK(&deadline->work, rdmareg_deadline_work);
	return deadline;
}

void rdmareg_deadline_free(struct rdmareg_deadline *deadline)
{
	hrtimer_cancel(&deadline->timer);
	cancel_work_sync(&deadline->work);
	kfree(deadline);
}

void rdmareg_deadline_set(struct rdmareg_deadline *deadline, u64 ms)
{
	ktime_t expires = 0;

	/* The limit is 146 years, so that adding the clock cannot overflow. */
	ms = min_t(u64, ms, KTIME_MAX / 2 / NSEC_PER_MSEC);
	if (ms)
		expires = ktime_add_ms(ktime_get_boottime(), ms);
	atomic64_set(&deadline->expires, expires);
	if (expires)
		hrtimer_start(&deadline->timer, expires, HRTIMER_MODE_ABS_SOFT);
	else
		hrtimer_cancel(&deadline->timer);
}

bool rdmareg_deadline_passed(const struct rdmareg_deadline *deadline)
{
	ktime_t expires = deadline ? atomic64_read(&deadline->expires) : 0;

	return expires && !ktime_before(ktime_get_boottime(), expires);
}

bool rdmareg_deadline_left(const struct rdmareg_deadline *deadline, u64 *ms)
{
	ktime_t expires = deadline ? atomic64_read(&deadline->expires) : 0;

	if (!expires)
		return false;
	*ms = max_t(s64, ktime_ms_delta(expires, ktime_get_boottime()), 0);
	return true;
}
