/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An interval tree with embedded nodes. The caller provides the lock. */
#ifndef RDMAREG_CACHE_INTERVAL_TREE_H
#define RDMAREG_CACHE_INTERVAL_TREE_H

#include <stdbool.h>
#include <stdint.h>

#include "relaxed.h"

#pragma GCC visibility push(hidden)

struct interval {
	/* These two are atomic because a hit reads them without the lock. */
	_Atomic uintptr_t start;
	_Atomic uintptr_t end; /* exclusive */
	uintptr_t subtree_end; /* the highest end in this node's subtree */
	struct interval *left;
	struct interval *right;
};

/* Returns true to stop the search. It must not insert or remove nodes. */
typedef bool interval_fn(struct interval *node, void *arg);

void tree_insert(struct interval **root, struct interval *node);
void tree_remove(struct interval **root, struct interval *node);
/*
 * Calls @fn for each node that starts at or before @max_start and ends at or
 * after @min_end. Returns the node at which @fn stopped the search, or NULL.
 */
struct interval *tree_search(struct interval *root, uintptr_t max_start,
			     uintptr_t min_end, interval_fn *fn, void *arg);

/* Searches the nodes that contain the whole range. */
static inline struct interval *tree_covering(struct interval *root,
					     uintptr_t start, uintptr_t end,
					     interval_fn *fn, void *arg)
{
	return tree_search(root, start, end, fn, arg);
}

/* Searches the nodes that share a byte with the range, which is not empty. */
static inline struct interval *tree_overlapping(struct interval *root,
						uintptr_t start, uintptr_t end,
						interval_fn *fn, void *arg)
{
	return tree_search(root, end - 1, start + 1, fn, arg);
}

#pragma GCC visibility pop

#endif
