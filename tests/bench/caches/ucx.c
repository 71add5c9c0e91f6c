// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UCX's ucs_rcache over ibv_reg_mr(), told of unmapping by libucm's hooks. */
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include <infiniband/verbs.h>
#include <ucm/api/ucm.h>
#include <ucs/memory/rcache.h>

#include "../lib/registrar.h"
#include "lib/subject.h"

#define __unused __attribute__((unused))

struct region {
	ucs_rcache_region_t base;
	struct ibv_mr *mr;
	uint32_t rkey;
};

static ucs_rcache_t *cache;

static ucs_status_t reg(void *pd, ucs_rcache_t *rcache __unused,
			void *arg __unused, ucs_rcache_region_t *base,
			uint16_t flags __unused)
{
	struct region *region = (struct region *)base;

	region->mr = bench_verbs.create(pd, (void *)base->super.start,
					base->super.end - base->super.start);
	region->rkey = region->mr->rkey;
	return UCS_OK;
}

static void dereg(void *pd __unused, ucs_rcache_t *rcache __unused,
		  ucs_rcache_region_t *base)
{
	bench_verbs.destroy(((struct region *)base)->mr);
}

static void dump(void *pd __unused, ucs_rcache_t *rcache __unused,
		 ucs_rcache_region_t *base __unused, char *text, size_t size)
{
	if (size)
		*text = '\0';
}

static void check(ucs_status_t status, const char *call)
{
	if (status != UCS_OK)
		errx(EXIT_FAILURE, "%s: %s", call, ucs_status_string(status));
}

void subject_open(size_t max_entries)
{
	static const ucs_rcache_ops_t ops = { reg, dereg, dump };
	const ucs_rcache_params_t params = {
		.region_struct_size = sizeof(struct region),
		.alignment = getpagesize(),
		.max_alignment = getpagesize(),
		.ucm_events = UCM_EVENT_VM_UNMAPPED,
		.ucm_event_priority = 1000,
		.ops = &ops,
		.context = bench_verbs.open(),
		.max_regions = max_entries,
		.max_size = SIZE_MAX,
		.max_unreleased = SIZE_MAX,
	};

	check(ucs_rcache_create(&params, "bench", NULL, &cache),
	      "ucs_rcache_create");
}

uint64_t subject_use(void *addr, size_t length)
{
	ucs_rcache_region_t *base;
	uint32_t key;

	check(ucs_rcache_get(cache, addr, length, PROT_READ | PROT_WRITE, NULL,
			     &base),
	      "ucs_rcache_get");
	key = ((struct region *)base)->rkey;
	ucs_rcache_region_put(cache, base);
	return key;
}
