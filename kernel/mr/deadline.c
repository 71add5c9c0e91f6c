// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Deadlines: a timer on the boot-time clock, and a worker that revokes.
 *
 * Neither holds a reference; the region's end cancels both. The worker decides
 * under the region's lock, so it needs no cancelling when a deadline is moved.
 */
#include <linux/slab.h>

#include "../compat/compat.h"
#include "deadline.h"

struct rdmareg_deadline {
	struct rdmareg_region *region;
	atomic64_t expires; /* a ktime_t, or 0; changed under the region's lock */
	struct hrtimer timer;
	struct work_struct work;
};

/* Of its own, so that no work which waits for a peer can hold a deadline up. */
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

static void rdmareg_deadline_enforce(struct rdmareg_deadline *deadline)
{
	struct rdmareg_region *region = deadline->region;
	ktime_t expires = atomic64_read(&deadline->expires);
	int ret;

	if (!expires || ktime_before(ktime_get_boottime(), expires))
		return;
	ret = rdmareg_region_kill_locked(region, RDMAREG_CAUSE_EXPIRED, NULL);
	if (ret)
		dev_err_ratelimited(&region->domain->device->dev,
				    "rdmareg: a key outlives its deadline (%d)\n",
				    ret);
}

static void rdmareg_deadline_work(struct work_struct *work)
{
	struct rdmareg_deadline *deadline =
		container_of(work, struct rdmareg_deadline, work);

	rdmareg_region_lock(deadline->region);
	rdmareg_deadline_enforce(deadline);
	mutex_unlock(&deadline->region->lock);
}

static enum hrtimer_restart rdmareg_deadline_timer(struct hrtimer *timer)
{
	struct rdmareg_deadline *deadline =
		container_of(timer, struct rdmareg_deadline, timer);

	queue_work(rdmareg_deadline_wq, &deadline->work);
	return HRTIMER_NORESTART;
}

static int rdmareg_deadline_alloc(struct rdmareg_region *region,
				  struct rdmareg_error *err)
{
	struct rdmareg_deadline *deadline;

	/* A disk's recovery may wait for the region's lock, to revoke it. */
	deadline = kzalloc(sizeof(*deadline), GFP_NOIO | __GFP_ACCOUNT);
	if (!deadline)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	deadline->region = region;
	rdmareg_hrtimer_setup(&deadline->timer, rdmareg_deadline_timer,
			      CLOCK_BOOTTIME, HRTIMER_MODE_ABS_SOFT);
	INIT_WORK(&deadline->work, rdmareg_deadline_work);
	/* rdmareg_deadline_left() takes no lock. */
	smp_store_release(&region->deadline, deadline);
	return 0;
}

void rdmareg_deadline_free(struct rdmareg_deadline *deadline)
{
	hrtimer_cancel(&deadline->timer);
	cancel_work_sync(&deadline->work);
	kfree(deadline);
}

static void rdmareg_deadline_set(struct rdmareg_deadline *deadline, u64 ms)
{
	ktime_t expires = 0;

	/* That is 146 years, and leaves as much for the clock. */
	ms = min_t(u64, ms, KTIME_MAX / 2 / NSEC_PER_MSEC);
	if (ms)
		expires = ktime_add_ms(ktime_get_boottime(), ms);
	atomic64_set(&deadline->expires, expires);
	if (expires)
		hrtimer_start(&deadline->timer, expires, HRTIMER_MODE_ABS_SOFT);
	else
		hrtimer_cancel(&deadline->timer);
}

int rdmareg_region_set_deadline(struct rdmareg_region *region, u64 deadline_ms,
				struct rdmareg_error *err)
{
	int ret;

	rdmareg_region_lock(region);
	/* A deadline that has passed stands, even if the worker is late. */
	if (region->deadline)
		rdmareg_deadline_enforce(region->deadline);
	ret = rdmareg_region_check_live(region, err);
	if (!ret && !region->deadline && deadline_ms)
		ret = rdmareg_deadline_alloc(region, err);
	if (!ret && region->deadline)
		rdmareg_deadline_set(region->deadline, deadline_ms);
	mutex_unlock(&region->lock);
	return ret;
}
EXPORT_SYMBOL_GPL(rdmareg_region_set_deadline);

bool rdmareg_deadline_left(const struct rdmareg_region *region, u64 *ms)
{
	/* See rdmareg_deadline_alloc(). */
	struct rdmareg_deadline *deadline = smp_load_acquire(&region->deadline);
	ktime_t expires = deadline ? atomic64_read(&deadline->expires) : 0;

	if (!expires)
		return false;
	*ms = max_t(s64, ktime_ms_delta(expires, ktime_get_boottime()), 0);
	return true;
}
