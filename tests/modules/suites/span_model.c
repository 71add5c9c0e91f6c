// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finding spans, against a model: number each quarter of a page. Spans and I/Os are then strings,
 * and an I/O hits if it is part of a span that has its rights.
 */
#include <linux/prandom.h>

#include "../queue.h"

#define UNIT (PAGE_SIZE / 4)
#define UNITS_PER_PAGE 4
#define MODEL_PAGES 8
#define MODEL_SPANS 3
#define MODEL_LENGTH 5 /* pages, at most */

struct model_span {
	struct rdmareg_span *span;
	unsigned int access;
	char text[MODEL_LENGTH * UNITS_PER_PAGE + 1];
};

static unsigned int below(struct rnd_state *rnd, unsigned int limit)
{
	return prandom_u32_state(rnd) % limit;
}

static unsigned int some_rights(struct rnd_state *rnd)
{
	static const unsigned int rights[] = { RDMAREG_ACCESS_REMOTE_READ,
					       RDMAREG_ACCESS_LOCAL_WRITE,
					       ACCESS_RW, ACCESS_RW };

	return rights[below(rnd, ARRAY_SIZE(rights))];
}

static char *spell(char *text, struct extent extent)
{
	size_t i;

	for (i = 0; i < extent.length / UNIT; i++)
		*text++ = 'A' + extent.offset / UNIT + i;
	*text = '\0';
	return text;
}

static void model_replace(struct ktest *t, struct model_span *model,
			  struct rdmareg_domain *domain, struct memory *mem,
			  struct rnd_state *rnd)
{
	unsigned int i, n = 1 + below(rnd, MODEL_LENGTH), page = 0;
	struct page *pages[MODEL_LENGTH];
	char *text = model->text;

	rdmareg_span_remove(model->span);
	model->span = NULL;
	for (i = 0; i < n; i++) {
		page += i && below(rnd, 3) ? 1 : below(rnd, MODEL_PAGES);
		page %= MODEL_PAGES;
		pages[i] = mem->pages[page];
		text = spell(text,
			     (struct extent){ page * PAGE_SIZE, PAGE_SIZE });
	}
	model->access = some_rights(rnd);
	model->span =
		ASSERT_PTR(rdmareg_span_create(domain, pages, n,
					       SPAN_ATTR(.access =
								 model->access),
					       NULL));
}

static void model_end(void *arg)
{
	struct model_span *spans = arg;
	unsigned int i;

	for (i = 0; i < MODEL_SPANS; i++)
		rdmareg_span_remove(spans[i].span);
}

/* Up to three pieces, which often meet or break at the edge of a page. */
static struct buffer *model_buffer(struct ktest *t, struct memory *mem,
				   struct rnd_state *rnd, char *text)
{
	const unsigned int units = MODEL_PAGES * UNITS_PER_PAGE;
	unsigned int i, n = 1 + below(rnd, 3), at = 0, length;
	struct extent extents[3];

	for (i = 0; i < n; i++, at += length) {
		if (!i || at == units || !below(rnd, 4))
			at = below(rnd, units);
		else if (below(rnd, 2))
			at = below(rnd, MODEL_PAGES) * UNITS_PER_PAGE;
		length = below(rnd, 2) ? 1 + below(rnd, 6) :
					 UNITS_PER_PAGE - at % UNITS_PER_PAGE;
		length = min(length, units - at);
		extents[i] = (struct extent){ at * UNIT, length * UNIT };
		text = spell(text, extents[i]);
	}
	return buffer_new(t, mem, extents, n);
}

KTEST(find_agrees_with_a_model)
{
	struct memory *mem = memory_pages(t, MODEL_PAGES / 2, 1);
	struct rdmareg_domain *domain = domain_new(t);
	struct model_span *spans =
		ktest_defer(t, model_end,
			    ktest_alloc(t, MODEL_SPANS * sizeof(*spans)));
	struct test_io *io = QUEUE(domain, .mrs = 1)->ios;
	unsigned int round, i, hits = 0;
	struct rnd_state rnd;

	prandom_seed_state(&rnd, 1);
	for (round = 0; round < 3000; round++) {
		unsigned int access = some_rights(&rnd);
		struct buffer *buffer;
		bool hit = false;
		char text[32];

		if (round % 25 == 0)
			model_replace(t, &spans[below(&rnd, MODEL_SPANS)],
				      domain, mem, &rnd);
		buffer = model_buffer(t, mem, &rnd, text);
		for (i = 0; i < MODEL_SPANS; i++)
			hit |= !(access & ~spans[i].access) &&
			       strstr(spans[i].text, text);

		ktest_note(t, "round %u, %s", round, text);
		ASSERT_EQ(io_find(io, buffer, access), hit ? 0 : -ENOENT);
		if (hit)
			assert_io_sends(t, io);
		ASSERT_EQ(io_release(io), 0);
		hits += hit;
	}
	ASSERT(hits > 300 && hits < 2700);
}
