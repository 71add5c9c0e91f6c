// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The live entries, as an interval tree. It is a treap, ordered by start, whose
 * priorities are a hash of the slot; its expected depth is logarithmic.
 */
#include "cache.h"

/* NOLINTBEGIN(misc-no-recursion): the depth is that of the tree. */

#define NODE(slot) (&cache->entries[slot])

static uint32_t priority(slot_t slot)
{
	uint32_t x = slot * 0x9e3779b1;

	x = (x ^ x >> 15) * 0x85ebca6b;
	return x ^ x >> 13;
}

static bool precedes(struct rdmareg_cache *cache, slot_t a, slot_t b)
{
	uintptr_t x = peek(NODE(a)->start), y = peek(NODE(b)->start);

	return x != y ? x < y : a < b;
}

/* Entry 0 is all zero, so an empty subtree ends at 0. */
static slot_t refresh(struct rdmareg_cache *cache, slot_t slot)
{
	struct entry *node = NODE(slot);
	uintptr_t end = peek(node->end);

	if (end < NODE(node->left)->subtree_end)
		end = NODE(node->left)->subtree_end;
	if (end < NODE(node->right)->subtree_end)
		end = NODE(node->right)->subtree_end;
	node->subtree_end = end;
	return slot;
}

/* Parts a subtree into what comes before @pivot, and the rest. */
static void split(struct rdmareg_cache *cache, slot_t root, slot_t pivot,
		  slot_t *before, slot_t *after)
{
	if (!root) {
		*before = 0;
		*after = 0;
	} else if (precedes(cache, root, pivot)) {
		split(cache, NODE(root)->right, pivot, &NODE(root)->right,
		      after);
		*before = refresh(cache, root);
	} else {
		split(cache, NODE(root)->left, pivot, before,
		      &NODE(root)->left);
		*after = refresh(cache, root);
	}
}

static slot_t join(struct rdmareg_cache *cache, slot_t before, slot_t after)
{
	if (!before || !after)
		return before | after;
	if (priority(before) > priority(after)) {
		NODE(before)->right = join(cache, NODE(before)->right, after);
		return refresh(cache, before);
	}
	NODE(after)->left = join(cache, before, NODE(after)->left);
	return refresh(cache, after);
}

static slot_t *towards(struct rdmareg_cache *cache, slot_t root, slot_t slot)
{
	return precedes(cache, slot, root) ? &NODE(root)->left :
					     &NODE(root)->right;
}

void tree_insert(struct rdmareg_cache *cache, slot_t slot)
{
	uintptr_t end = peek(NODE(slot)->end);
	uint32_t rank = priority(slot);
	slot_t *link = &cache->root;

	for (; *link && priority(*link) > rank;
	     link = towards(cache, *link, slot))
		if (NODE(*link)->subtree_end < end)
			NODE(*link)->subtree_end = end;
	split(cache, *link, slot, &NODE(slot)->left, &NODE(slot)->right);
	*link = refresh(cache, slot);
}

static slot_t without(struct rdmareg_cache *cache, slot_t root, slot_t slot)
{
	slot_t *link;

	if (root == slot)
		return join(cache, NODE(slot)->left, NODE(slot)->right);
	link = towards(cache, root, slot);
	*link = without(cache, *link, slot);
	return refresh(cache, root);
}

void tree_remove(struct rdmareg_cache *cache, slot_t slot)
{
	cache->root = without(cache, cache->root, slot);
}

static slot_t lease_in(struct rdmareg_cache *cache, slot_t root,
		       const struct request *request)
{
	while (NODE(root)->subtree_end >= request->end) {
		struct entry *node = NODE(root);

		if (peek(node->start) <= request->start) {
			slot_t found;

			if (entry_lease(cache, root, *request))
				return root;
			found = lease_in(cache, node->right, request);
			if (found)
				return found;
		}
		root = node->left;
	}
	return 0;
}

/* Leases any entry that can serve the request. */
slot_t tree_lease(struct rdmareg_cache *cache, struct request request)
{
	return lease_in(cache, cache->root, &request);
}

/* Finds any entry that shares a byte with the range. */
slot_t tree_overlap(struct rdmareg_cache *cache, uintptr_t start, uintptr_t end)
{
	slot_t root = cache->root;

	while (root) {
		struct entry *node = NODE(root);

		if (peek(node->start) < end && peek(node->end) > start)
			break;
		root = NODE(node->left)->subtree_end > start ? node->left :
							       node->right;
	}
	return root;
}

/* NOLINTEND(misc-no-recursion) */
