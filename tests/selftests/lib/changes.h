/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_CHANGES_H
#define SELFTESTS_CHANGES_H

#include "site.h"

/* What a change does to a site whose pages are pinned. */
enum effect {
	REPLACES, /* site->page is another page afterwards */
	NOTIFIES, /* the pages stay, but notifiers are called */
	SILENT, /* the pages stay, and no notifier is called */
};

enum change_flags {
	/* Also works from a process that shares no memory map with the owner. */
	FROM_OUTSIDE = 1 << 0,
	/* The change is meant for a pin that does not ask for write access. */
	READ_PIN = 1 << 1,
	ONLY_OUTSIDE = 1 << 2,
	/* For a moment, the pages cannot be registered. */
	INTERRUPTS = 1 << 3,
};

/* Each leaves the site's bytes mapped and writable. */
struct change {
	const char *name;
	enum site_kind kind;
	enum effect effect;
	void (*make)(struct site *site);
	int arg;
	unsigned int flags;
};

extern const struct change changes[];
extern const size_t change_count;

/* What the change does on this kernel. The table is for a recent one. */
enum effect change_effect(const struct change *change);
/* Why this kernel is too old for the change, or NULL. */
const char *change_obstacle(const struct change *change);

#endif
