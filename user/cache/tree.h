/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An interval tree, whose nodes are embedded. Its user provides the lock. */
#ifndef RDMAREG_CACHE_TREE_H
#define RDMAREG_CACHE_TREE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define peek(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define poke(field, value) \
	atomic_store_explicit(&(field), value, memory_order_relaxed)

struct node {
	/* Atomic, since a hit reads them without the lock. */
	_Atomic uintptr_t start;
	_Atomic uintptr_t end;
	uintptr_t subtree_end;
	struct node *left;
	struct node *right;
};

/* Returns true to end the search. It must not insert or remove. */
typedef bool tree_visitor(struct node *node, void *arg);

void tree_insert(struct node **root, struct node *node);
void tree_remove(struct node **root, struct node *node);
/*
 * Visits the nodes that start at or before @last_start and end at or after
 * @first_end. Returns the node at which @visit ended the search, or NULL.
 */
struct node *tree_search(struct node *root, uintptr_t last_start,
			 uintptr_t first_end, tree_visitor *visit, void *arg);

static inline struct node *tree_covering(struct node *root, uintptr_t start,
					 uintptr_t end, tree_visitor *visit,
					 void *arg)
{
	return root ? tree_search(root, start, end, visit, arg) : root;
}

/* The range must not be empty. */
static inline struct node *tree_overlapping(struct node *root, uintptr_t start,
					    uintptr_t end, tree_visitor *visit,
					    void *arg)
{
	return root ? tree_search(root, end - 1, start + 1, visit, arg) : root;
}

#pragma GCC visibility pop

#endif
