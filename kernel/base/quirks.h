/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Behaviour of RDMA drivers that ib_core does not report. The table in quirks.c
 * says which driver has each flag, and why. Generic code tests only flags.
 */
#ifndef RDMAREG_BASE_QUIRKS_H
#define RDMAREG_BASE_QUIRKS_H

#include <linux/bits.h>
#include <rdma/ib_verbs.h>

enum rdmareg_quirk {
	/*
	 * These four enable an optional path. An unknown driver has none of
	 * them, which is safe.
	 */
	RDMAREG_QUIRK_USER_MR_WORKS = BIT(0),
	RDMAREG_QUIRK_ON_DEMAND_WORKS = BIT(1),
	RDMAREG_QUIRK_KEYS_DO_NOT_REPEAT = BIT(2),
	RDMAREG_QUIRK_LARGE_PAGES_WORK = BIT(24),

	/* Memory regions. */
	RDMAREG_QUIRK_USER_MR_IGNORES_IOVA = BIT(3),
	RDMAREG_QUIRK_USER_MR_IN_ONE_KMALLOC = BIT(4),
	RDMAREG_QUIRK_ACCESS_AFTER_DEREG = BIT(5),
	RDMAREG_QUIRK_FAST_MR_IS_RELAXED = BIT(6),
	RDMAREG_QUIRK_FAST_MR_ONE_LEVEL = BIT(7),
	RDMAREG_QUIRK_FAST_MR_POWER_OF_TWO = BIT(8),
	RDMAREG_QUIRK_FAST_MR_SINGLE_USE = BIT(9),
	RDMAREG_QUIRK_MAP_REFUSES_LONG_LIST = BIT(10),
	RDMAREG_QUIRK_INVALIDATES_ANY_KEY = BIT(11),
	RDMAREG_QUIRK_EINVAL_WHEN_FULL = BIT(12),
	RDMAREG_QUIRK_SPLITS_LARGE_PAGES = BIT(25),

	/* Queue pairs and connections. */
	RDMAREG_QUIRK_NO_KERNEL_ATOMICS = BIT(13),
	RDMAREG_QUIRK_ACCESS_EVENT_BEFORE_NAK = BIT(14),
	RDMAREG_QUIRK_ENDLESS_RETRY = BIT(15),
	RDMAREG_QUIRK_DELIVERS_AFTER_DESTROY = BIT(16),
	RDMAREG_QUIRK_RECEIVES_IN_ERROR = BIT(17),
	RDMAREG_QUIRK_LOSES_MADS = BIT(18),
	RDMAREG_QUIRK_QUERY_PORT_LOGS = BIT(19),
	RDMAREG_QUIRK_NEEDS_SIGNALLED_WRS = BIT(20),
	RDMAREG_QUIRK_CLOSE_DOES_NOT_FLUSH = BIT(21),
	RDMAREG_QUIRK_CLOSE_LOOKS_LIKE_FAILURE = BIT(22),
	RDMAREG_QUIRK_SHORT_HEADERS = BIT(23),
};

/* Reads the table. struct rdmareg_device keeps the result. */
u32 rdmareg_quirks_lookup(const struct ib_device *device);

#endif
