// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The interval tree is a treap: a search tree by start address, and a heap by a
 * hash of each node's own address. Its expected depth is logarithmic. libc's
 * tsearch() would not do, as it cannot maintain subtree_end.
 */
#include <stddef.h>

#include "interval-tree.h"

/* NOLINTBEGIN(misc-no-recursion): the depth is that of the tree. */

static uint32_t priority(const struct interval *node)
{
	uint32_t x = (uint32_t)((uintptr_t)node >> 4) * 0x9e3779b1;

	x = (x ^ x >> 15) * 0x85ebca6b;
	return x ^ x >> 13;
}

/* Nodes with the same start are ordered by their own addresses. */
static bool precedes(struct interval *a, struct interval *b)
{
	uintptr_t x = load_relaxed(&a->start), y = load_relaxed(&b->start);

	return x != y ? x < y : (uintptr_t)a < (uintptr_t)b;
}

static struct interval *update_subtree_end(struct interval *node)
{
	uintptr_t end = load_relaxed(&node->end);

	if (node->left && end < node->left->subtree_end)
		end = node->left->subtree_end;
	if (node->right && end < node->right->subtree_end)
		end = node->right->subtree_end;
	node->subtree_end = end;
	return node;
}

/* Splits a subtree into the nodes that precede @pivot, and the rest. */
static void split(struct interval *root, struct interval *pivot,
		  struct interval **before, struct interval **after)
{
	if (!root) {
		*before = NULL;
		*after = NULL;
	} else if (precedes(root, pivot)) {
		split(root->right, pivot, &root->right, after);
		*before = update_subtree_end(root);
	} else {
		split(root->left, pivot, before, &root->left);
		*after = update_subtree_end(root);
	}
}

static struct interval *join(struct interval *before, struct interval *after)
{
	if (!before || !after)
		return before ?: after;
	if (priority(before) > priority(after)) {
		before->right = join(before->right, after);
		return update_subtree_end(before);
	}
	after->left = join(before, after->left);
	return update_subtree_end(after);
}

/* The link to the subtree of @parent in which @node belongs. */
static struct interval **child_for(struct interval *parent,
				   struct interval *node)
{
	return precedes(node, parent) ? &parent->left : &parent->right;
}

void tree_insert(struct interval **root, struct interval *node)
{
	uintptr_t end = load_relaxed(&node->end);
	uint32_t rank = priority(node);
	struct interval **link = root;

	for (; *link && priority(*link) > rank; link = child_for(*link, node))
		if ((*link)->subtree_end < end)
			(*link)->subtree_end = end;
	split(*link, node, &node->left, &node->right);
	*link = update_subtree_end(node);
}

void tree_remove(struct interval **root, struct interval *node)
{
	if (*root == node) {
		*root = join(node->left, node->right);
		return;
	}
	tree_remove(child_for(*root, node), node);
	if ((*root)->subtree_end == load_relaxed(&node->end))
		update_subtree_end(*root);
}

struct interval *tree_search(struct interval *root, uintptr_t max_start,
			     uintptr_t min_end, interval_fn *fn, void *arg)
{
	for (; root && root->subtree_end >= min_end; root = root->left) {
		struct interval *found;

		if (load_relaxed(&root->start) > max_start)
			continue;
		if (load_relaxed(&root->end) >= min_end && fn(root, arg))
			return root;
		found = tree_search(root->right, max_start, min_end, fn, arg);
		if (found)
			return found;
	}
	return NULL;
}

/* NOLINTEND(misc-no-recursion) */
