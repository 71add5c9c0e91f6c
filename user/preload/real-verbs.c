// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Threads that look a definition up at once find the same, so there is no lock. */
#include <stddef.h>

#include "loader.h"
#include "real-verbs.h"

static struct {
	void *_Atomic found;
	const char *name;
	const char *version;
} verbs[VERB_COUNT] = {
	[REG_MR] = { NULL, "ibv_reg_mr", "IBVERBS_1.1" },
	[REG_MR_IOVA] = { NULL, "ibv_reg_mr_iova", "IBVERBS_1.7" },
	[REG_MR_IOVA2] = { NULL, "ibv_reg_mr_iova2", "IBVERBS_1.8" },
	[DEREG_MR] = { NULL, "ibv_dereg_mr", "IBVERBS_1.1" },
};

static void find_all(const void *caller)
{
	for (int i = 0; i < VERB_COUNT; i++)
		if (!verbs[i].found)
			verbs[i].found = loader_find("libibverbs",
						     verbs[i].name,
						     verbs[i].version, caller);
}

void *real_verb(enum verb verb, const void *caller)
{
	if (!verbs[verb].found)
		find_all(caller);
	return verbs[verb].found;
}

void real_verbs_find(void)
{
	find_all(NULL);
}
