// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Counts the pinned pages and RDMA objects that a test must release. */
#include <stddef.h>

#include "check.h"
#include "held.h"
#include "process.h"
#include "resources.h"
#include "rig.h"

struct held held_now(void)
{
	struct resources all = resources_of(NULL);

	return (struct held){ pinned_pages(), all.pds, all.mrs, all.qps };
}

static bool is_back(struct held *now, const struct held *start)
{
	*now = held_now();
	return now->pins <= start->pins && now->pds <= start->pds &&
	       now->mrs <= start->mrs && now->qps <= start->qps;
}

bool held_returns_to(const struct held *start)
{
	struct held now;

	return eventually(is_back(&now, start)) ||
	       complain("left behind: %ld pinned pages, %ld PDs, %ld MRs, %ld QPs",
			now.pins - start->pins, now.pds - start->pds,
			now.mrs - start->mrs, now.qps - start->qps);
}
