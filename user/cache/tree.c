// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The interval tree is a treap, ordered by start, whose priorities are a hash of
 * the node's address. Its expected depth is logarithmic.
 */
#include <stddef.h>

#include "tree.h"

/* NOLINTBEGIN(misc-no-recursion): the depth is that of the tree. */

static uint32_t priority(const struct node *node)
{
	uint32_t x = (uint32_t)((uintptr_t)node >> 4) * 0x9e3779b1;

	x = (x ^ x >> 15) * 0x85ebca6b;
	return x ^ x >> 13;
}

static bool precedes(struct node *a, struct node *b)
{
	uintptr_t x = peek(a->start), y = peek(b->start);

	return x != y ? x < y : (uintptr_t)a < (uintptr_t)b;
}

static struct node *refresh(struct node *node)
{
	uintptr_t end = peek(node->end);

	if (node->left && end < node->left->subtree_end)
		end = node->left->subtree_end;
	if (node->right && end < node->right->subtree_end)
		end = node->right->subtree_end;
	node->subtree_end = end;
	return node;
}

/* Parts a subtree into what comes before @pivot, and the rest. */
static void split(struct node *root, struct node *pivot, struct node **before,
		  struct node **after)
{
	if (!root) {
		*before = NULL;
		*after = NULL;
	} else if (precedes(root, pivot)) {
		split(root->right, pivot, &root->right, after);
		*before = refresh(root);
	} else {
		split(root->left, pivot, before, &root->left);
		*after = refresh(root);
	}
}

static struct node *join(struct node *before, struct node *after)
{
	if (!before || !after)
		return before ?: after;
	if (priority(before) > priority(after)) {
		before->right = join(before->right, after);
		return refresh(before);
	}
	after->left = join(before, after->left);
	return refresh(after);
}

static struct node **towards(struct node *root, struct node *node)
{
	return precedes(node, root) ? &root->left : &root->right;
}

void tree_insert(struct node **root, struct node *node)
{
	uintptr_t end = peek(node->end);
	uint32_t rank = priority(node);
	struct node **link = root;

	for (; *link && priority(*link) > rank; link = towards(*link, node))
		if ((*link)->subtree_end < end)
			(*link)->subtree_end = end;
	split(*link, node, &node->left, &node->right);
	*link = refresh(node);
}

void tree_remove(struct node **root, struct node *node)
{
	if (*root == node) {
		*root = join(node->left, node->right);
		return;
	}
	tree_remove(towards(*root, node), node);
	if ((*root)->subtree_end == peek(node->end))
		refresh(*root);
}

struct node *tree_search(struct node *root, uintptr_t last_start,
			 uintptr_t first_end, tree_visitor *visit, void *arg)
{
	for (; root && root->subtree_end >= first_end; root = root->left) {
		struct node *found;

		if (peek(root->start) > last_start)
			continue;
		if (peek(root->end) >= first_end && visit(root, arg))
			return root;
		found = tree_search(root->right, last_start, first_end, visit,
				    arg);
		if (found)
			return found;
	}
	return NULL;
}

/* NOLINTEND(misc-no-recursion) */
