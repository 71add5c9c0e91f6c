/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The definitions in libibverbs that our wrappers hide. */
#ifndef RDMAREG_PRELOAD_REAL_VERBS_H
#define RDMAREG_PRELOAD_REAL_VERBS_H

#pragma GCC visibility push(hidden)

enum verb {
	REG_MR,
	REG_MR_IOVA,
	REG_MR_IOVA2,
	DEREG_MR,
	VERB_COUNT
};

/* Returns NULL if no library defines it. The first call takes the loader's lock. */
void *real_verb(enum verb verb, const void *caller);
/*
 * Looks them all up now. A library registers under its own locks, for which a
 * constructor may be waiting with the loader's lock held.
 */
void real_verbs_find(void);

#pragma GCC visibility pop

#endif
