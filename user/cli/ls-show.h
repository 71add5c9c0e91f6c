/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The listing that ls.c collects and ls-show.c prints. */
#ifndef RDMAREG_CLI_LS_SHOW_H
#define RDMAREG_CLI_LS_SHOW_H

#include <rdmareg.h>

#include "report.h"

struct listing {
	struct rdmareg_device_info *devices;
	struct rdmareg_entry *entries;
	struct rdmareg_listener_info *listeners;
	struct rdmareg_arena_info *arenas;
	struct rdmareg_watch_info *caches; /* only the caches over libibverbs */
	int nr_arenas;
	int nr_caches;
	int nr_devices;
	int nr_entries;
	int nr_listeners;
};

void ls_show(const struct listing *listing, bool json);
/*
 * Begins a domain's record and prints its fields. The caller ends the record.
 */
void ls_begin_domain(struct report *r, const struct rdmareg_entry *domain);

#endif
