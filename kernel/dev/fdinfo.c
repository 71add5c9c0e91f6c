// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * /proc/PID/fdinfo. The text fits in a page, so seq_file needs only one pass over the
 * handles. The table's lock is held for one handle at a time.
 */
#include <linux/sched/signal.h>

#include "../base/name.h"
#include "fdinfo.h"
#include "file.h"

#define RDMAREG_SHOWN_DOMAINS 16

static const char *const rdmareg_count_names[] = {
	[0] = "unplugged",
	[RDMAREG_TYPE_DOMAIN] = "domains",
	[RDMAREG_TYPE_REGION] = "regions",
	[RDMAREG_TYPE_ADDRESS] = "addresses",
	[RDMAREG_TYPE_LISTENER] = "listeners",
	[RDMAREG_TYPE_CONN] = "conns",
	[RDMAREG_TYPE_DGRAM] = "dgrams",
	[RDMAREG_TYPE_SPAN] = "spans",
	[RDMAREG_TYPE_ARENA] = "arenas",
};

/* Domains are found through all handles, since a domain can outlive its own handle. */
static void rdmareg_show_domain(struct seq_file *m, u32 *shown,
				const struct rdmareg_usage *usage)
{
	char device[RDMAREG_NAME_MAX];
	unsigned int i = 0;

	while (i < RDMAREG_SHOWN_DOMAINS && shown[i] &&
	       shown[i] != usage->domain)
		i++;
	if (i == RDMAREG_SHOWN_DOMAINS || shown[i])
		return;
	shown[i] = usage->domain;
	rdmareg_escape(device, usage->device);
	seq_printf(m, "rdmareg-domain:\t%u %s\n", usage->domain, device);
}

static void rdmareg_show_number(struct seq_file *m, const char *name, u64 value)
{
	seq_printf(m, "rdmareg-%s:\t%llu\n", name, value);
}

void rdmareg_show_fdinfo(struct seq_file *m, struct file *filp)
{
	u32 counts[ARRAY_SIZE(rdmareg_count_names)] = {};
	struct rdmareg_file *file = filp->private_data;
	u32 shown[RDMAREG_SHOWN_DOMAINS] = {};
	u64 pinned = 0, charged = 0;
	struct rdmareg_usage usage;
	unsigned long id;
	u32 i;

	for (id = 0; rdmareg_handle_usage(&file->handles, &id, &usage); id++) {
		if (fatal_signal_pending(current))
			return;
		counts[usage.type]++;
		pinned += usage.pinned;
		charged += usage.charged;
		if (usage.domain)
			rdmareg_show_domain(m, shown, &usage);
		cond_resched();
	}
	charged += rdmareg_ended_charged(&file->handles.ended);

	for (i = 0; i < ARRAY_SIZE(counts); i++)
		if (rdmareg_count_names[i])
			rdmareg_show_number(m, rdmareg_count_names[i],
					    counts[i]);
	rdmareg_show_number(m, "pinned", pinned);
	rdmareg_show_number(m, "charged", charged);
	rdmareg_show_number(m, "user-charged",
			    rdmareg_account_bytes(file->account));
	rdmareg_show_number(m, "user-limit",
			    rdmareg_account_limit(file->account));
}
