// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* rdmareg holders. Scripts depend on the field names, so do not change them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "argument.h"
#include "command.h"
#include "descriptors.h"
#include "ls-show.h"

struct request {
	uint32_t domain;
	uint32_t region; /* 0 for all */
	bool json;
};

/* The holders that are not printed yet, sorted by region. */
struct holds {
	const struct rdmareg_holder *next, *end;
};

static int compare(const void *first, const void *second)
{
	const struct rdmareg_holder *a = first, *b = second;

	if (a->region != b->region)
		return a->region < b->region ? -1 : 1;
	if (a->type != b->type)
		return a->type < b->type ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

/* For each type of holder: its name, and the name of the field for its id. */
static const struct kind {
	enum rdmareg_holder_type type;
	const char *name;
	const char *id;
} kinds[] = {
	{ RDMAREG_HOLDER_HANDLE, "handle", "handle" },
	{ RDMAREG_HOLDER_WINDOW, "window", "window" },
	{ RDMAREG_HOLDER_SPAN, "span", "span" },
	{ RDMAREG_HOLDER_OPERATIONS, "operations", "conn" },
	{ RDMAREG_HOLDER_BORROWERS, "borrowers", NULL },
	{},
};

static void begin_holder(struct report *r, const char *type, uint32_t count)
{
	report_begin_record(r, "holder");
	report_string(r, "type", type);
	report_number(r, "count", count);
}

/* Returns how many of the region's references this holder accounts for. */
static uint32_t show_hold(struct report *r, const struct rdmareg_holder *hold,
			  const struct rdmareg_domain_info *domain)
{
	const struct kind *kind = kinds;

	while (kind->name && kind->type != hold->type)
		kind++;
	if (!kind->name)
		return 0;
	begin_holder(r, kind->name, hold->count);
	if (kind->id)
		report_number(r, kind->id, hold->id);
	if (hold->type == RDMAREG_HOLDER_HANDLE)
		report_number(r, "pid", domain->pid);
	report_end_record(r);
	return hold->type == RDMAREG_HOLDER_BORROWERS ? 0 : hold->count;
}

static void show_region(struct report *r, const struct rdmareg_entry *region,
			const struct rdmareg_domain_info *domain,
			struct holds *holds)
{
	const struct rdmareg_region_info *info = &region->info.region;
	int64_t rest = info->holders;

	report_begin_record(r, "region");
	report_number(r, "id", region->id);
	report_hex(r, "addr", info->addr);
	report_number(r, "length", info->length);
	report_number(r, "holders", info->holders);
	report_flag(r, "revoked", info->state & RDMAREG_REGION_REVOKED);

	report_begin_list(r, "held_by");
	for (; holds->next < holds->end && holds->next->region <= region->id;
	     holds->next++)
		if (holds->next->region == region->id)
			rest -= show_hold(r, holds->next, domain);
	if (rest > 0) {
		begin_holder(r,
			     domain->state & RDMAREG_DOMAIN_USER ? "calls" :
								   "driver",
			     rest);
		report_end_record(r);
	}
	report_end_list(r);
	report_end_record(r);
}

static bool is_requested(const struct request *request,
			 const struct rdmareg_entry *entry)
{
	return entry->domain == request->domain &&
	       entry->type == RDMAREG_TYPE_REGION &&
	       (!request->region || entry->id == request->region);
}

static int show(const struct request *request,
		const struct rdmareg_entry *domain,
		const struct rdmareg_entry *end)
{
	struct rdmareg_holder *holders;
	struct report report;
	struct holds holds;
	int count;

	count = rdmareg_list_holders(request->domain, &holders,
				     sizeof(*holders));
	if (count < 0)
		return complain(rdmareg_last_error());
	qsort(holders, count, sizeof(*holders), compare);
	holds = (struct holds){ holders, holders + count };

	report_begin(&report, request->json);
	report_begin_list(&report, "domains");
	ls_begin_domain(&report, domain);
	show_descriptors(&report, request->domain);
	report_begin_list(&report, "regions");
	for (const struct rdmareg_entry *e = domain; e < end; e++)
		if (is_requested(request, e))
			show_region(&report, e, &domain->info.domain, &holds);
	report_end_list(&report);
	report_end_record(&report);
	report_end_list(&report);
	report_end(&report);
	free(holders);
	return EXIT_SUCCESS;
}

static int complain_not_found(const struct request *request, bool has_domain)
{
	char message[128];

	if (has_domain)
		snprintf(message, sizeof(message),
			 "domain %u has no region %u; run 'rdmareg ls'",
			 request->domain, request->region);
	else
		snprintf(message, sizeof(message),
			 "you can see no domain %u; run 'rdmareg ls', as root if it is not yours",
			 request->domain);
	return complain(message);
}

static int show_request(const struct request *request)
{
	const struct rdmareg_entry *domain = NULL;
	bool found = !request->region;
	struct rdmareg_entry *entries;
	int count, status;

	count = rdmareg_list_objects(&entries, sizeof(*entries));
	if (count < 0)
		return complain(rdmareg_last_error());
	for (int i = 0; i < count; i++) {
		if (entries[i].type == RDMAREG_TYPE_DOMAIN &&
		    entries[i].domain == request->domain)
			domain = &entries[i];
		found |= is_requested(request, &entries[i]);
	}
	status = domain && found ? show(request, domain, entries + count) :
				   complain_not_found(request, domain);
	free(entries);
	return status;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		OPTION_HELP,
		{},
	};
	struct request request = {};
	char *dot;

	while (next_option(argc, argv, options) == 'j')
		request.json = true;
	limit_arguments(argc, argv, 1);
	if (optind == argc)
		usage_error("no domain was given", NULL);

	dot = strchr(argv[optind], '.');
	if (dot)
		*dot = '\0';
	request.domain = parse_count("DOMAIN", argv[optind], 1, INT32_MAX);
	if (dot)
		request.region = parse_count("REGION", dot + 1, 1, INT32_MAX);
	return show_request(&request);
}

const struct command holders_command = {
	.name = "holders",
	.arguments = "DOMAIN[.REGION] [--json]",
	.summary = "show what keeps a region from going away",
	.help = "Show the processes that have a domain open, and what holds each of its\n"
		"regions, or one: a handle, windows, operations under way, a span or a\n"
		"driver. DOMAIN and REGION are the ids that 'rdmareg ls' shows.\n"
		"\nOptions:\n"
		"  --json  print one JSON object\n"
		"\nExamples:\n"
		"  rdmareg holders 7\n"
		"  sudo rdmareg holders 7.2 --json\n",
	.run = run,
};
