/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Counts the I/Os that use a span, without writing to a line that CPUs share.
 *
 * While the count is open, each CPU counts by itself. Closing it waits until no CPU
 * can still do so, and then moves the sum to one atomic counter. percpu_ref works in
 * the same way. It is not used because its count cannot be read, and because every
 * removal of a span would then wait for a grace period that is not expedited.
 */
#ifndef RDMAREG_POOL_LEASES_H
#define RDMAREG_POOL_LEASES_H

#include <linux/atomic.h>
#include <linux/percpu.h>
#include <linux/rcupdate.h>

/* Keeps the atomic counter from reaching zero before the CPUs' sum is added. */
#define RDMAREG_LEASES_BIAS (LONG_MAX / 2)

struct rdmareg_lease_counts {
	unsigned long taken;
	unsigned long ended;
};

struct rdmareg_leases {
	bool open;
	struct rdmareg_lease_counts __percpu *counts;
	atomic_long_t left;
};

/* The count starts closed. Returns 0 or -ENOMEM. */
static inline int rdmareg_leases_init(struct rdmareg_leases *leases)
{
	atomic_long_set(&leases->left, RDMAREG_LEASES_BIAS);
	leases->counts = alloc_percpu_gfp(struct rdmareg_lease_counts,
					  GFP_KERNEL_ACCOUNT);
	return leases->counts ? 0 : -ENOMEM;
}

static inline void rdmareg_leases_free(struct rdmareg_leases *leases)
{
	free_percpu(leases->counts);
}

static inline void rdmareg_leases_open(struct rdmareg_leases *leases)
{
	/* Pairs with rdmareg_lease_take(), so that a lease sees a whole span. */
	smp_store_release(&leases->open, true);
}

/* Call this under rcu_read_lock(). Returns false if the count is closed. */
static inline bool rdmareg_lease_take(struct rdmareg_leases *leases)
{
	/* Pairs with rdmareg_leases_open(). */
	if (!smp_load_acquire(&leases->open))
		return false;
	this_cpu_inc(leases->counts->taken);
	return true;
}

/* Returns true if the count is closed and this was its last lease. Any context. */
static inline bool rdmareg_lease_end(struct rdmareg_leases *leases)
{
	bool last = false;

	rcu_read_lock();
	if (READ_ONCE(leases->open))
		this_cpu_inc(leases->counts->ended);
	else
		last = atomic_long_dec_and_test(&leases->left);
	rcu_read_unlock();
	return last;
}

static inline struct rdmareg_lease_counts
rdmareg_leases_sum(const struct rdmareg_leases *leases)
{
	struct rdmareg_lease_counts sum = {}, *counts;
	int cpu;

	for_each_possible_cpu(cpu) {
		counts = per_cpu_ptr(leases->counts, cpu);
		sum.ended += READ_ONCE(counts->ended);
		sum.taken += READ_ONCE(counts->taken);
	}
	return sum;
}

/* Makes rdmareg_lease_take() fail. Follow it with rdmareg_leases_settle(). */
static inline void rdmareg_leases_close(struct rdmareg_leases *leases)
{
	WRITE_ONCE(leases->open, false);
}

/* Sleeps. Returns true if no lease is left; otherwise the last one to end is told. */
static inline bool rdmareg_leases_settle(struct rdmareg_leases *leases)
{
	struct rdmareg_lease_counts sum;

	synchronize_rcu_expedited();
	sum = rdmareg_leases_sum(leases);
	return !atomic_long_add_return(sum.taken - sum.ended -
					       RDMAREG_LEASES_BIAS,
				       &leases->left);
}

/* For listings. While I/Os run, the results are approximate. */
static inline void rdmareg_leases_read(const struct rdmareg_leases *leases,
				       u64 *taken, u32 *held)
{
	struct rdmareg_lease_counts sum = rdmareg_leases_sum(leases);
	long left = atomic_long_read(&leases->left);

	if (left > RDMAREG_LEASES_BIAS / 2)
		left += sum.taken - sum.ended - RDMAREG_LEASES_BIAS;
	*taken = sum.taken;
	*held = max(left, 0L);
}

#endif
